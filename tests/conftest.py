import pytest
from hypothesis import settings
from scenery import pairs, peppered, quick

import denoise

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def grey_model():
    return quick(*pairs())


@pytest.fixture(scope="session")
def colour_model():
    return quick(*pairs(colour=True))


@pytest.fixture(scope="session")
def impulse_model():
    return quick(*pairs(peppered))


@pytest.fixture(scope="session")
def best_model():
    return quick(*pairs(), effort="best")


@pytest.fixture(scope="session")
def no_pilot_model():
    return quick(*pairs(), pilot=False, c=0.003)


@pytest.fixture(scope="session")
def builtin():
    return denoise.load("builtin")


@pytest.fixture(scope="session")
def model_file(grey_model, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "grey.npz"
    grey_model.save(path)
    return path
