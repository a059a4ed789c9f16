import io

import numpy as np
import pytest

from leash import LeashError
from leash.runs import Run

DAMAGE = {
    "missing": lambda path: path.unlink(),
    "empty": lambda path: path.write_bytes(b""),
    "cut": lambda path: path.write_bytes(path.read_bytes()[:-4]),
    "header": lambda path: path.write_bytes(path.read_bytes().replace(b"}", b"(")),
    "values": lambda path: path.write_bytes(path.read_bytes()[:-4] + b"\x7f" * 4),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_state_is_refused_until_it_is_stored_again(tmp_path, damage):
    run, saved = Run.create(tmp_path, {}), io.BytesIO()
    np.save(saved, np.arange(3, dtype=np.float32))
    name = run.store(saved.getvalue(), "npy")
    DAMAGE[damage](run.blob(name))
    with pytest.raises(LeashError, match=name):
        run.state(name)
    run.store(saved.getvalue(), "npy")
    assert run.state(name).tolist() == [0, 1, 2]
