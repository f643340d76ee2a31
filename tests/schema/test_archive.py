from hypothesis import given
from hypothesis import strategies as st

from kubeshim.schema.archive import TABLES, Archive

# Keys that are prefixes of one another sit side by side in the sorted lines.
tables = st.dictionaries(st.text("a/.", min_size=1, max_size=3), st.sampled_from([{"a": "\t"}, ["b"], "c"]))
releases = st.lists(st.fixed_dictionaries({"about": st.integers(0, 9), **dict.fromkeys(TABLES, tables)}), max_size=6)


@given(releases)
def test_each_release_reads_back_as_written_and_shared_values_are_stored_once(tmp_path_factory, documents):
    folder = tmp_path_factory.mktemp("archive")
    written = {f"1.{20 - number}": document for number, document in enumerate(documents)}
    Archive(folder).write(written)

    archive = Archive(folder)
    assert list(archive.releases) == list(written)
    assert {name: archive.release(name) for name in written} == written
    distinct = {(key, str(value)) for document in documents for key, value in document["models"].items()}
    assert len((folder / "models.tsv").read_text().splitlines()) == len(distinct)
