from torchfix.run.changed_lines import changed_code


def test_each_of_many_alike_changes_is_found():
    """A matcher that tries every pair of alike lines takes an hour over these."""
    old, new = (b"def f():\n    with %b():\n        pass\n\n\n" % n * 3000 for n in (b"a", b"b"))
    assert [each.line for each in changed_code(old, new)] == list(range(2, 15000, 5))
