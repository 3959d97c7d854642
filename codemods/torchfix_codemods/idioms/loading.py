"""The functions that write and read checkpoints."""

SAVE = ("torch.save", "torch.serialization.save", "torch_xla.core.xla_model.save")
LOAD = ("torch.load", "torch.serialization.load")
FROM_URL = ("torch.hub.load_state_dict_from_url", "torch.utils.model_zoo.load_url")
