import itertools
import os
from pathlib import Path

import pytest

from sectio.errors import SectioError
from sectio.exports.publishing import Draft, claim
from support.cohorts import contents

OLD = {"a/outline.txt": "old", "a/result.json": "old", "a/masks/2.txt": "old", "shared/a.txt": "old"}
NEW = {"a/outline.txt": "new", "a/result.json": "new", "a/masks/1.txt": "new", "shared/a.txt": "new"}


def publish(out, files, part="result"):
    with claim(out):
        draft = Draft(out, "a")
        with draft.part(part) as root:
            for name, text in files.items():
                (root / name).parent.mkdir(exist_ok=True)
                (root / name).write_text(text)
        draft.publish()


def visible(out):
    return {name: data.decode() for name, data in contents(out).items() if ".sectio" not in name}


def test_a_part_replaces_its_own_files_and_no_others(tmp_path):
    publish(tmp_path, OLD)
    publish(tmp_path, {"a/asap.xml": "kept"}, part="asap")
    (tmp_path / "a/notes.txt").write_text("mine")
    publish(tmp_path, NEW)
    assert visible(tmp_path) == NEW | {"a/asap.xml": "kept", "a/notes.txt": "mine"}


@pytest.mark.parametrize(("name", "cause"), [("shared/a.txt", "has been edited"), ("a/masks/1.txt", "was not written")])
def test_a_users_file_in_the_way_changes_nothing(tmp_path, name, cause):
    publish(tmp_path, OLD)
    (tmp_path / name).write_text("mine")
    with pytest.raises(SectioError, match=cause):
        publish(tmp_path, NEW)
    assert visible(tmp_path) == OLD | {name: "mine"}


def test_an_outdated_file_that_was_edited_is_kept(tmp_path):
    publish(tmp_path, OLD)
    (tmp_path / "a/masks/2.txt").write_text("mine")
    publish(tmp_path, NEW)
    assert visible(tmp_path) == NEW | {"a/masks/2.txt": "mine"}


@pytest.mark.parametrize("earlier", [{}, OLD])
def test_killed_at_any_step_a_folder_with_a_record_is_whole_and_a_rerun_mends_it(tmp_path, monkeypatch, earlier):
    for steps in itertools.count():
        out = tmp_path / str(steps)
        if earlier:
            publish(out, earlier)
        left = iter(range(steps))

        def step(source, target, left=left):
            if next(left, None) is None:
                raise KeyboardInterrupt
            os.replace(source, target)  # noqa: PTH105

        with monkeypatch.context() as patch:
            patch.setattr(Path, "replace", step)
            patch.setattr(Path, "rename", step)
            try:
                publish(out, NEW)
                break
            except KeyboardInterrupt:
                pass
        own = {name: text for name, text in visible(out).items() if name.startswith("a/")}
        assert "a/result.json" not in own or own | {"shared/a.txt": own["a/result.json"]} in (OLD, NEW)
        publish(out, NEW)
        assert visible(out) == NEW
    assert steps >= 3


def test_a_failed_writer_leaves_nothing(tmp_path):
    with pytest.raises(FileNotFoundError):
        publish(tmp_path / "out", {"a/first.txt": "new", "a/no/such/folder.txt": "new"})
    assert list(tmp_path.iterdir()) == []


def test_two_runs_cannot_share_an_output_folder(tmp_path):
    with claim(tmp_path), pytest.raises(SectioError, match="Another run"):
        publish(tmp_path, NEW)


@pytest.mark.parametrize("name", OLD)
def test_a_file_that_is_open_on_windows_is_named_and_the_earlier_result_stays(tmp_path, monkeypatch, name):
    publish(tmp_path, OLD)
    before = contents(tmp_path)

    def replace(source, target):
        if tmp_path / name in (source, target):
            raise PermissionError(13, "Access is denied")
        os.replace(source, target)  # noqa: PTH105

    with (tmp_path / name).open("rb"), monkeypatch.context() as patch:
        if os.name != "nt":
            patch.setattr(Path, "replace", replace)
        with pytest.raises(SectioError, match="is open in another program") as raised:
            publish(tmp_path, NEW)
    assert str(tmp_path / name) in str(raised.value)
    assert contents(tmp_path) == before
    publish(tmp_path, NEW)
    assert visible(tmp_path) == NEW
