import pytest

from genepanel.app.selection.effort import Checkpoint


@pytest.mark.parametrize(
    "line", ['{"job":{},"rezult":{}}', "[]", "null", '{"job":2,"result":{"a":1}}']
)
def test_checkpoint_with_invalid_record_skips_record(line, cache):
    checkpoint = Checkpoint(seed=0)
    checkpoint["1"] = {"score": 0.5}
    (checkpoint.directory / "invalid.jsonl").write_text(line)
    (checkpoint.directory / "identity.json").write_text(line)
    assert Checkpoint(seed=0) == {"1": {"score": 0.5}}
    assert Checkpoint(seed=1).get_resume_message() is None
