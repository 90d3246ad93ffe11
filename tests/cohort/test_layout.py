from support.cohorts import run, statuses, write_slide


def folders(finished):
    return {entry.name: entry.folder for entry in finished.entries}


def test_slides_with_one_stem_get_folders_of_their_own(tmp_path):
    for name in ("a.tif", "a.tiff", "b.tif", "b/c.tif", "d.tif", "D.tiff", "trident.tif"):
        write_slide(tmp_path / "in" / name)
    assert folders(run([tmp_path / "in"], tmp_path / "out")) == {
        "a.tif": "a",
        "a.tiff": "a_tiff",
        "b.tif": "b_tif",
        "b/c.tif": "b/c",
        "D.tiff": "D",
        "d.tif": "d_tif",
        "trident.tif": "trident_tif",
    }


def test_files_with_one_name_are_told_apart_by_their_folders(tmp_path):
    slides = [write_slide(tmp_path / name) for name in ("x/he/a.tif", "y/he/a.tif", "y/he/b.tif")]
    assert folders(run(slides, tmp_path / "out")) == {"x/he/a.tif": "x/he/a", "y/he/a.tif": "y/he/a", "b.tif": "b"}


def test_a_later_run_does_not_take_another_slides_folder(tmp_path):
    first, second = write_slide(tmp_path / "x/a.tif"), write_slide(tmp_path / "y/a.tif", tissue_px=0)
    run([first], tmp_path / "out")
    assert folders(run([second], tmp_path / "out")) == {"y/a.tif": "y/a"}
    assert run([first, second], tmp_path / "out").skipped == 2
    assert statuses(tmp_path / "out") == {"a.tif": "ok", "y/a.tif": "no tissue"}


def test_a_users_folder_is_left_alone(tmp_path):
    mine = tmp_path / "out/a/annotations.geojson"
    mine.parent.mkdir(parents=True)
    mine.write_text("mine")
    assert folders(run([write_slide(tmp_path / "a.tif")], tmp_path / "out")) == {"a.tif": "a_tif"}
    assert mine.read_text() == "mine"
