"""Compression of cached objects."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pilotage.kube.packing import Packer
from pilotage.kube.views import Pod

VALUES = st.recursive(
    st.none() | st.integers() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=8,
)


@given(st.lists(st.dictionaries(st.text(), VALUES, max_size=4), max_size=4))
def test_objects_come_back_whole_and_equal_ones_pack_alike(bodies):
    packer = Packer(dict)
    packed = list(map(packer.pack, bodies))
    assert list(map(packer.unpack, packed)) == bodies
    assert list(map(packer.pack, bodies)) == packed


def test_a_model_keeps_only_its_fields_and_refuses_what_it_cannot_read():
    packer = Packer(Pod)
    with pytest.raises(ValueError, match="metadata"):
        packer.pack({})
    pod = {"metadata": {"name": "a"}, "spec": {"nodeName": "n"}}
    assert packer.pack(pod) == packer.pack(pod | {"other": 1})
    assert packer.unpack(packer.pack(pod)).spec.node_name == "n"
