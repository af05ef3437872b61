import math

from gate.system import stamps


def test_a_file_is_read_again_if_it_has_changed_or_may_be_changing_still(tmp_path, monkeypatch):
    file, draft, reads = tmp_path / "file", tmp_path / "draft", []
    read = stamps.until_changed(1)(lambda path: reads.append(stamps.content_of(path)) or reads[-1])
    file.write_text("1")
    monkeypatch.setattr(stamps, "RACY", math.inf)
    assert (read(str(file)), read(str(file)), len(reads)) == (b"1", b"1", 2)
    monkeypatch.setattr(stamps, "RACY", -math.inf)
    assert (read(str(file)), read(str(file)), len(reads)) == (b"1", b"1", 3)
    draft.write_text("2")
    draft.replace(file)
    assert read(str(file)) == b"2"
