import gc
import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")
# A forked child would hang on the threads of the unreachable FFmpeg encoders that tests leave.
os.register_at_fork(before=gc.collect)
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # for the tests that import onnxruntime themselves


@pytest.fixture(scope="session")
def test_data():
    """The folder of outside data, which the project does not ship."""
    if not os.environ.get("MRSED_TEST_DATA"):
        pytest.skip("MRSED_TEST_DATA is not set")
    return Path(os.environ["MRSED_TEST_DATA"]).resolve()
