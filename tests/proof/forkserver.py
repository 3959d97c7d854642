"""Runs in a PyTorch environment. It imports torch, then forks a new process for each program."""

import importlib
import json
import os
import sys
import traceback
import warnings


def run(request):
    os.chdir(request["directory"])
    os.environ.update(request["environment"])
    sys.path[:0] = request["path"]
    namespace = {"__name__": "__main__"}
    reply = {"result": None, "error": None, "details": ""}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            exec(compile(request["code"], "<program>", "exec"), namespace)
            reply["result"] = json.loads(json.dumps(namespace.get("result")))
        except BaseException as error:
            reply.update(error=type(error).__name__, details=traceback.format_exc())
    return reply | {"warnings": [f"{w.category.__name__}: {w.message}" for w in caught]}


def main():
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # What programs print must not mix with the replies.
    sys.path.pop(0)
    sys.dont_write_bytecode = True
    importlib.import_module("torch")
    for line in sys.stdin:
        child = os.fork()
        if child == 0:
            print(json.dumps(run(json.loads(line))), file=replies, flush=True)
            os._exit(0)
        _, status = os.waitpid(child, 0)
        if status:
            died = {"result": None, "error": "died", "details": str(status), "warnings": []}
            print(json.dumps(died), file=replies, flush=True)


if __name__ == "__main__":
    main()
