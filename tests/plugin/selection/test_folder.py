import subprocess
from collections import Counter
from pathlib import Path

import pytest

from petpacs.config.errors import RefusedError
from petpacs.config.selection import SelectionSettings
from petpacs.plugin.selection.folder import read_folder
from petpacs.plugin.selection.select import select, select_pet
from tests.support.programs import program
from tests.worker.images.scans import ct_images, pet_images, saved


def test_slices_are_found_among_other_files(tmp_path):
    paths = saved(pet_images(), tmp_path / "A" / "B")
    subprocess.run([program("dcmmkdir"), "+r", "+I", "A"], cwd=tmp_path, check=True)
    (tmp_path / "DICOMDIR").rename(paths[0].with_name("DICOMDIR"))
    paths[0].with_name("notes.txt").write_text("Scanned on Monday.")
    paths[0].with_name("._IM0000.dcm").write_bytes(b"\0\5\x16\7")
    paths[0].with_name("loop").symlink_to(tmp_path)
    steps = []
    headers = read_folder(tmp_path, lambda *step: steps.append(step))
    assert [header.key for header in headers] == list(map(str, paths))
    assert not any(header.folder_warning for header in headers)
    assert steps[-1] == ("Reading headers", 10, 10)


def test_a_damaged_file_warns_only_the_images_beside_it(tmp_path):
    saved(pet_images(), tmp_path / "whole")
    saved(pet_images(seed=2), tmp_path / "hurt")[0].write_bytes(b"")
    told = []
    entries = select(read_folder(tmp_path, warn=told.append), SelectionSettings())
    warned = {
        Path(entry.pet.image_keys[0]).parent.name: any(
            "not be read" in each for each in entry.warnings
        )
        for entry in entries
    }
    assert warned == {"whole": False, "hurt": True}
    assert told == [f'In {tmp_path / "hurt"}: The file "IM0000" is empty.']
    assert not any("IM0000" in each for entry in entries for each in entry.warnings)


def test_nothing_to_read(tmp_path):
    assert read_folder(tmp_path) == []
    with pytest.raises(RefusedError, match="No such file"):
        read_folder(tmp_path / "absent")
    (tmp_path / "slice.dcm").write_text("Not an image.")
    with pytest.raises(RefusedError, match=r'"slice\.dcm" is not DICOM'):
        read_folder(tmp_path)


def test_a_slice_that_is_cut_short_is_named_though_it_is_the_last(tmp_path):
    last = saved(pet_images(), tmp_path)[-1]
    last.write_bytes(last.read_bytes()[:-10])
    (refused,) = select(read_folder(tmp_path), SelectionSettings())
    assert 'file of instance "8" is cut short' in refused.error.cause


def test_a_ct_that_is_cut_short_does_not_cost_the_pet(tmp_path):
    slice_path = saved(ct_images() + pet_images(), tmp_path)[3]
    slice_path.write_bytes(slice_path.read_bytes()[:-10])
    (chosen,) = select(read_folder(tmp_path), SelectionSettings())
    assert chosen.ct is None
    assert "cut short" in chosen.skipped[0].reason


def test_a_real_value_map_among_the_slices_is_left_out(real_data):
    headers = read_folder(real_data("ccth-cervix") / "PET_images")
    assert Counter(header.modality for header in headers) == {"PT": 234, "RWV": 1}
    assert select_pet(headers, SelectionSettings())[0].slice_count == 234
