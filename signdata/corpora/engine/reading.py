"""Tasks that read the files from which samples are made. One bad file fails only itself."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import numpy as np
import xxhash
from pydantic import ValidationError

from signdata.corpora.engine.job import Files, Harvest, Job
from signdata.corpora.engine.spool import UNREADABLE_FRAME, spooling
from signdata.corpora.reader import ForeignFileError, LabelReader, Role
from signdata.corpora.report import Kind, Record
from signdata.errors import SigndataError
from signdata.jobs import working_on
from signdata.limits import MAX_SAMPLE_FRAMES
from signdata.schema import FloatArray, Sample, Split
from signdata.sources import DamagedSourceError, Member, UnreadableMemberError
from signdata.store import write_sample_shard

Read = Callable[[Job, int, Files], Harvest]


def run_batch(read: Read, job: Job, source: int, number: int, files: Files) -> Harvest:
    harvest = read(job, number, files)
    harvest.source, harvest.content = source, harvest.content % 2**63
    return harvest


@contextmanager
def rejecting(harvest: Harvest, kind: Kind, name: str, key: str | None = None) -> Iterator[None]:
    """Turn a fault of the file being read into its line of the report."""
    try:
        yield
    except DamagedSourceError:
        raise
    except ForeignFileError as error:
        harvest.records.append(Record("rejected", "file", name, [str(error)]))
    except SigndataError as error:
        harvest.records.append(Record("rejected", kind, name, [str(error)], key))
    except ValidationError as error:
        first = error.errors()[0]
        reason = f"{'.'.join(map(str, first['loc']))}: {first['msg']}."
        harvest.records.append(Record("rejected", kind, name, [reason], key))


def _content(job: Job, harvest: Harvest, member: Member) -> bytes:
    data = member.read()
    place = member.name.removeprefix(job.source).encode(errors="replace")
    harvest.content += xxhash.xxh3_64_intdigest(data, xxhash.xxh3_64_intdigest(place))
    return data


def hash_files(job: Job, number: int, files: Files) -> Harvest:
    """Only tell whether these are the files that the samples were made from."""
    harvest = Harvest()
    for _, member in files:
        with suppress(UnreadableMemberError):
            _content(job, harvest, member)
    return harvest


def read_labels(job: Job, number: int, files: Files) -> Harvest:
    assert isinstance(job.reader, LabelReader)
    harvest = Harvest()
    splits: dict[Split, list[Sample]] = defaultdict(list)
    for _, member in files:
        with rejecting(harvest, "sample", member.name):
            working_on(member.name)
            sample = job.reader.read_label(_content(job, harvest, member), member.name)
            if sample.split == "unassigned":
                sample = sample.model_copy(update={"split": job.reader.split_above(job.above)})
            harvest.records.append(Record.of(sample, member.name, None, job.reader.remarks(sample)))
            splits[sample.split].append(sample)
    working_on(None)
    for split, samples in splits.items():
        shard = write_sample_shard(job.root, split, number, samples, job.skeleton)
        harvest.shards.append(job.measured(shard))
    return harvest


def set_aside(job: Job, number: int, files: Files) -> Harvest:
    harvest = Harvest()
    with spooling(job, number) as spool:
        for entry, member in files:
            with rejecting(harvest, "table" if entry.role is Role.TABLE else "file", member.name):
                data = _content(job, harvest, member)
                harvest.pieces.append(spool.add_file(entry.role, member.name, data))
    return harvest


def read_keypoint_files(job: Job, number: int, files: Files) -> Harvest:
    harvest = Harvest()
    with spooling(job, number) as spool:
        for entry, member in files:
            with rejecting(harvest, "keypoints", member.name, entry.key):
                working_on(member.name)
                data = _content(job, harvest, member)
                keypoints, repairs = job.reader.read_keypoints(data, member.name)
                _check_length(keypoints.frames, member.name)
                harvest.pieces.append(
                    spool.add_keypoints(entry.key, member.name, keypoints, repairs)
                )
        working_on(None)
    return harvest


def read_pose_frames(job: Job, number: int, files: Files) -> Harvest:
    """Frames come in any order, and one sequence may be spread over many tasks."""
    harvest = Harvest()
    sequences: dict[tuple[str, str], Files] = defaultdict(Files)
    for file in files:
        sequences[file[0].key, file[1].name.rpartition("/")[0]].append(file)
    with spooling(job, number) as spool:
        for (key, folder), members in sequences.items():
            frames, odd = _read_sequence(job, harvest, members)
            if frames:
                values = np.array(list(frames.values()), np.float32)
                harvest.pieces.append(spool.add_pose_frames(key, folder, list(frames), values, odd))
    return harvest


def _read_sequence(
    job: Job, harvest: Harvest, files: Files
) -> tuple[dict[int, FloatArray], Counter[str]]:
    frames: dict[int, FloatArray] = {}
    odd: Counter[str] = Counter()
    for entry, member in files:
        try:  # Not `rejecting`, which would cost a tenth of the time.
            data = _content(job, harvest, member)
            _check_length(entry.number + 1, member.name)
            values, oddity = job.reader.read_pose_frame(data, member.name)
        except DamagedSourceError:
            raise
        except SigndataError as error:
            reasons = [str(error)]
            harvest.records.append(Record("rejected", "keypoints", member.name, reasons, entry.key))
            if entry.number >= MAX_SAMPLE_FRAMES:
                continue
            skeleton = job.skeleton
            values = np.full((skeleton.size, skeleton.values_per_point), np.nan, np.float32)
            oddity = UNREADABLE_FRAME
        frames[entry.number] = values
        if oddity:
            odd[oddity] += 1
    return frames, odd


def _check_length(frames: int, name: str) -> None:
    if frames > MAX_SAMPLE_FRAMES:
        raise SigndataError(
            f"{name} makes a sample of {frames:,} frames, and the limit is "
            f"{MAX_SAMPLE_FRAMES:,}. Cut it into sentences."
        )
