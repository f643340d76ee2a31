"""The records of captures, with their rotated parts."""

from collections.abc import Iterator, Sequence

from kubeshim.capture.files import UNREADABLE, decode_record, parts_of, real_path, start_in, supported
from kubeshim.capture.records import Change, Ended, Hooked, Record, RequestRecord, Start, look_for
from kubeshim.capture.report.inputs import Damage, InputFile
from kubeshim.errors import UserError


class Reader:
    """Yields the records of every part, oldest first. Afterwards `gaps` says what was missing."""

    def __init__(self, files: Sequence[InputFile]) -> None:
        self._files = files
        self._damage = Damage()
        self._rotations: list[str] = []
        # The repairs that were needed before the oldest part that is left.
        self.needed_before: list[str] = []
        # One for each `kubeshim run`.
        self.exit_statuses: list[int] = []
        self._hook_changes: dict[tuple[str, str], Change] = {}

    def __iter__(self) -> Iterator[RequestRecord]:
        # `capture.jsonl*` names the older parts too, and they are read with the newest.
        older = {part.path for file in self._files for part in _older_parts(file)}
        for file in self._files:
            if real_path(file.path) not in older:
                yield from self._read_capture(file)

    @property
    def hook_changes(self) -> list[Change]:
        """The first change of each job of the import hook."""
        return list(self._hook_changes.values())

    @property
    def gaps(self) -> list[str]:
        gaps = [*self._rotations]
        if self.needed_before:
            gaps.append(f"Repairs needed in the earlier parts: {', '.join(self.needed_before)}.")
        return gaps + self._damage.gaps()

    def _read_capture(self, newest: InputFile) -> Iterator[RequestRecord]:
        numbers: list[int] = []
        for part in (*_older_parts(newest), newest):
            for record in self._records_in(part):
                if isinstance(record, Start):
                    if not numbers:
                        self.needed_before += [repair for repair in record.needed_before if not look_for(repair)]
                    numbers.append(supported(record, part.name).part)
                elif isinstance(record, Ended):
                    self.exit_statuses.append(record.status)
                elif isinstance(record, Hooked):
                    self._hook_changes.setdefault((record.change.repair, record.change.outcome), record.change)
                else:
                    yield record
        if not numbers and newest.is_truncated:
            raise UserError(f"{newest.name} is not a kubeshim capture: its gzip data is damaged")
        if not numbers:
            raise UserError(f"{newest.name} is empty; record a capture with `kubeshim run --capture FILE -- COMMAND`")
        if (lost := max(numbers) - len(numbers)) > 0:
            self._rotations.append(f"The capture was rotated, and {lost} of its {max(numbers)} parts are not here.")

    def _records_in(self, part: InputFile) -> Iterator[Record]:
        for number, line in enumerate(part, 1):
            if number == 1:
                yield start_in(line, part.name)
                continue
            try:
                yield decode_record(line)
            except UNREADABLE as error:
                is_from_later_release = str(error).endswith("`$.type`")
                if line.strip() and not is_from_later_release:
                    self._damage.skip_line(part, number)
        self._damage.end_file(part)


def _older_parts(newest: InputFile) -> list[InputFile]:
    if newest.is_standard_input:
        return []
    return [InputFile(part) for part in parts_of(real_path(newest.path))[:-1] if part.is_file()]
