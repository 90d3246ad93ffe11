import itertools
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from sectio.errors import SectioError
from sectio.exports import FORMAT_NAMES, patch_files
from sectio.result import pictures
from support.cohorts import contents, run, write_slide
from support.disks import with_small_disk

PAGE = 4096


@pytest.mark.slow
def test_wherever_the_disk_fills_no_file_is_cut_short_and_a_rerun_completes(tmp_path):
    command = [*with_small_disk(tmp_path / "disk", 1024), sys.executable, "-m", "cohort.test_full_disk", tmp_path]
    done = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def leave_one_more_page_each_time(folder):
    pictures.OVERVIEW_SIDE = patch_files._PICTURE_PX = 200
    slides = [write_slide(folder / "a.tif")]
    recipe = {"formats": FORMAT_NAMES}
    run(slides, folder / "whole", **recipe)
    whole = contents(folder / "whole")

    out, filler = folder / "disk/out", folder / "disk/filler"
    for pages in itertools.count():
        filler.write_bytes(bytes(shutil.disk_usage(filler.parent).free - pages * PAGE))
        try:
            run(slides, out, **recipe)
            break
        except SectioError as error:
            message = str(error)
        assert "disk is full" in message, message
        visible = {name: data for name, data in contents(out).items() if ".sectio" not in name}
        assert visible.items() <= whole.items()
        filler.unlink()
        if visible:
            run(slides, out, **recipe)
            assert contents(out) == whole
        shutil.rmtree(out, ignore_errors=True)
    assert pages >= len(whole) - 1
    assert contents(out) == whole


if __name__ == "__main__":
    leave_one_more_page_each_time(Path(sys.argv[1]))
