import pytest

import engine as tf


@pytest.fixture(autouse=True)
def fresh_default_graph():
    tf.reset_default_graph()
