"""Tasks that read the files from which samples are made. One bad file fails only itself."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import numpy as np
import orjson
from pydantic import ValidationError
from xxhash import xxh3_64_intdigest, xxh3_128_hexdigest

from signdata.conversion.report import Kind, ReportLine
from signdata.conversion.staged import (
    UNREADABLE_FRAME,
    AnnotationFile,
    Files,
    Job,
    KeypointFile,
    LabelFile,
    TableFile,
    TaskResult,
    skeleton_digest,
    stamp_of,
)
from signdata.corpora.reader import ForeignFileError, LabelReader, TableReader
from signdata.errors import SigndataError
from signdata.jobs import working_on
from signdata.jobs.spool import Spooled, spool_file
from signdata.limits import MAX_SAMPLE_FRAMES
from signdata.schema import FloatArray, Sample, Split
from signdata.sources import DamagedSourceError, Member, UnreadableMemberError
from signdata.store import layout, write_sample_shard
from signdata.store.updating import Place
from signdata.validation import describe

Read = Callable[[Job, int, Files], TaskResult]

HASH_RANGE = 2**63


def run_task(read: Read, job: Job, number: int, files: Files) -> TaskResult:
    result = read(job, number, files)
    working_on(None)
    result.source, result.content = job.source, result.content % HASH_RANGE
    return result


@contextmanager
def reading(result: TaskResult, kind: Kind, name: str, key: str | None = None) -> Iterator[None]:
    """Turn a fault of the file being read into its line of the report."""
    try:
        working_on(name)
        yield
    except DamagedSourceError:
        raise
    except ForeignFileError as error:
        result.rejected.append(ReportLine("rejected", "file", name, (str(error),)))
    except SigndataError as error:
        result.rejected.append(ReportLine("rejected", kind, name, (str(error),), key))
    except ValidationError as error:
        result.rejected.append(ReportLine("rejected", kind, name, (f"{describe(error)}.",), key))


def too_long(frames: int, name: str) -> str | None:
    if frames <= MAX_SAMPLE_FRAMES:
        return None
    return (
        f"{name} makes a sample of {frames:,} frames, and the limit is "
        f"{MAX_SAMPLE_FRAMES:,}. Cut it into sentences."
    )


def _read(job: Job, result: TaskResult, member: Member) -> tuple[bytes, int]:
    data = member.read()
    place = member.name.removeprefix(job.source).encode(errors="replace")
    content = xxh3_64_intdigest(data, xxh3_64_intdigest(place))
    result.content += content
    return data, content


def hash_files(job: Job, number: int, files: Files) -> TaskResult:
    """Only tell whether these are the files that the samples were made from."""
    result = TaskResult()
    for _, member in files:
        with suppress(UnreadableMemberError):
            _read(job, result, member)
    return result


def read_labels(job: Job, number: int, files: Files) -> TaskResult:
    reader, result, key = job.reader, TaskResult(), job.shard_key(number)
    assert isinstance(reader, LabelReader)
    splits: dict[Split, list[Sample]] = defaultdict(list)
    for entry, member in files:
        with reading(result, "sample", member.name):
            data, content = _read(job, result, member)
            sample = reader.read_label(data, member.name)
            if sample.keypoints and (fault := too_long(sample.keypoints.frames, member.name)):
                raise SigndataError(fault)
            split = reader.split_above(job.above) if sample.split == "unassigned" else sample.split
            line = ReportLine.of(sample, member.name, None, reader.remarks(sample))
            label = LabelFile(
                *(member.name, stamp_of(member), content, entry.number, sample.id, split),
                reasons=line.reasons,
                repairs=tuple(repair.kind for repair in sample.repairs),
                has_keypoints=bool(line.has),
                place=Place(layout.shard_path(split, key), len(splits[split])),
            )
            result.labels.append(label)
            splits[split].append(sample)
    working_on(None)
    for split, samples in splits.items():
        shard = write_sample_shard(job.root, split, key, samples, job.skeleton)
        result.shards.append(job.measured(shard))
    return result


def spool_tables(job: Job, number: int, files: Files) -> TaskResult:
    result = TaskResult()
    with spool_file(job.spool, str(number)) as spool:
        for _, member in files:
            with reading(result, "table", member.name):
                data, _ = _read(job, result, member)
                table = TableFile(member.name, xxh3_128_hexdigest(data), spool.add(data))
                result.tables.append(table)
    return result


def read_annotation_files(job: Job, number: int, files: Files) -> TaskResult:
    """Each is parsed here and never again, however many samples are cut from it."""
    reader, result = job.reader, TaskResult()
    assert isinstance(reader, TableReader)
    with spool_file(job.spool, str(number)) as spool:
        for _, member in files:
            with reading(result, "file", member.name):
                data, _ = _read(job, result, member)
                tiers = reader.read_tiers(data, member.name)
                rest = orjson.dumps([tiers.labels, list(tiers.extras.items())])
                parts = spool.add(tiers.times), spool.add(rest)
                digest, outline = xxh3_128_hexdigest(data), reader.outline(tiers)
                result.annotations.append(AnnotationFile(member.name, digest, outline, parts))
    return result


def read_keypoint_files(job: Job, number: int, files: Files) -> TaskResult:
    result = TaskResult()
    skeletons: dict[str, Spooled] = {}
    usual = skeleton_digest(job.skeleton)
    with spool_file(job.spool, str(number)) as spool:
        for entry, member in files:
            with reading(result, "keypoints", member.name, entry.key):
                data, content = _read(job, result, member)
                keypoints, repairs = job.reader.read_keypoints(data, member.name)
                own = keypoints.skeleton
                digest = usual if own is job.skeleton else skeleton_digest(own)
                if digest not in skeletons:
                    skeletons[digest] = spool.add(own.model_dump_json().encode())
                file = KeypointFile(
                    *(member.name, stamp_of(member), content, entry.key, xxh3_128_hexdigest(data)),
                    frames=keypoints.frames,
                    fields=keypoints.model_dump(mode="json", exclude={"values", "skeleton"}),
                    skeleton=digest,
                    repairs=tuple(repair.model_dump() for repair in repairs),
                    parts=((spool.add(keypoints.values, hollow=job.dry_run), None),),
                    skeleton_json=skeletons[digest],
                )
                result.keypoints.append(file)
    return result


def read_pose_frames(job: Job, number: int, files: Files) -> TaskResult:
    """Frames come in any order, and one sequence may be spread over many tasks."""
    result, skeleton = TaskResult(), skeleton_digest(job.skeleton)
    sequences: dict[tuple[str, str], Files] = defaultdict(Files)
    for file in files:
        sequences[file[0].key, file[1].name.rpartition("/")[0]].append(file)
    with spool_file(job.spool, str(number)) as spool:
        for (key, folder), members in sequences.items():
            before = result.content
            frames, oddities = _read_sequence(job, result, members)
            if not frames:
                continue
            values = spool.add(np.array(list(frames.values()), np.float32), hollow=job.dry_run)
            run = KeypointFile(
                *(folder, None, (result.content - before) % HASH_RANGE, key, ""),
                frames=max(frames) + 1,
                fields={"kind": "2d"},
                skeleton=skeleton,
                files=len(frames),
                oddities=tuple(oddities.items()),
                parts=((values, spool.add(np.array(list(frames), np.int32))),),
            )
            result.keypoints.append(run)
    return result


def _read_sequence(
    job: Job, result: TaskResult, files: Files
) -> tuple[dict[int, FloatArray], Counter[str]]:
    frames: dict[int, FloatArray] = {}
    oddities: Counter[str] = Counter()
    for entry, member in files:
        try:  # Not `reading`, which would cost a tenth of the time.
            data, _ = _read(job, result, member)
            if entry.number >= MAX_SAMPLE_FRAMES:
                raise SigndataError(too_long(entry.number + 1, member.name))
            values, oddity = job.reader.read_pose_frame(data, member.name)
        except DamagedSourceError:
            raise
        except SigndataError as error:
            line = ReportLine("rejected", "keypoints", member.name, (str(error),), entry.key)
            result.rejected.append(line)
            if entry.number >= MAX_SAMPLE_FRAMES:
                continue
            skeleton = job.skeleton
            values = np.full((skeleton.size, skeleton.values_per_point), np.nan, np.float32)
            oddity = UNREADABLE_FRAME
        frames[entry.number] = values
        if oddity:
            oddities[oddity] += 1
    return frames, oddities
