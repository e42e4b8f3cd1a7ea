import pytest

from pilotage.engines.mysql import record
from pilotage.engines.mysql.record import Record
from pilotage.errors import Refusal

# As Leases in the field hold it. Never edit this sample: add another.
FORMAT_1 = (
    '{"format":1,"epoch":7,"revision":2,"primary":"x-mysql-1","run":"0a1b2c","last":"x-mysql-1",'
    '"lastUuid":"3e11fa47-71ca-11e1-9e33-c80aa9429562","voters":["x-mysql-0","x-mysql-1","x-mysql-2"],'
    '"acks":1,"formed":true,"prefer":"x-mysql-1","cause":"a handover"}'
)
RECORD = Record(
    format=1,
    epoch=7,
    revision=2,
    primary="x-mysql-1",
    run="0a1b2c",
    last="x-mysql-1",
    last_uuid="3e11fa47-71ca-11e1-9e33-c80aa9429562",
    voters=("x-mysql-0", "x-mysql-1", "x-mysql-2"),
    acks=1,
    formed=True,
    prefer="x-mysql-1",
    cause="a handover",
)


def read(text):
    return record.read({"metadata": {"annotations": {"pilotage.dev/record": text}}})


def test_format_1_is_read_even_with_fields_of_a_later_release():
    assert read(FORMAT_1) == read(FORMAT_1[:-1] + ',"more":1}') == RECORD


def test_what_is_written_reads_back_and_names_its_format():
    lease = record.lease_patch(RECORD)
    assert (record.read(lease), lease["spec"]["holderIdentity"]) == (RECORD, "x-mysql-1")
    assert '"format":1' in lease["metadata"]["annotations"][record.ANNOTATION]


def test_a_missing_or_damaged_record_is_blank():
    assert record.read({"metadata": {}}) == read(FORMAT_1[:40]) == read("[]") == record.BLANK


def test_a_later_format_is_refused():
    with pytest.raises(Refusal, match="newer Pilotage"):
        read('{"format":2,"epoch":7}')


def test_a_new_epoch_has_no_primary_keeps_the_voters_and_outranks_any_amendment():
    opened = RECORD.opened("a crash")
    assert (opened.primary, opened.run, opened.prefer) == ("", "", "")
    assert (opened.voters, opened.acks, opened.last) == (RECORD.voters, 1, "x-mysql-1")
    assert RECORD.order < RECORD.amended().order < opened.order


def test_a_later_format_with_other_types_is_not_blank():
    with pytest.raises(Refusal, match="newer Pilotage"):
        record.read({"metadata": {"annotations": {record.ANNOTATION: '{"format":2,"voters":{"a":1}}'}}})
