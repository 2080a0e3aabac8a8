"""The files by which plain `datasets` reads the folder: the card, and `load_from_disk`'s JSON."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from signdata.atomic import write_text
from signdata.schema import SPLITS, CorpusInfo, Manifest, Shard
from signdata.store import layout
from signdata.store.files import digest_of
from signdata.store.manifests import read_stream_manifest, read_video_manifest


def content_digest(shards: Sequence[Shard]) -> str:
    return digest_of(f"{shard.split} {shard.checksum}" for shard in shards)


def _by_split(shards: Sequence[Shard]) -> dict[str, list[Shard]]:
    splits = {split: [s for s in shards if s.split == split] for split in (*SPLITS, None)}
    return {split or "recordings": held for split, held in splits.items() if held}


def write_disk_state(
    folder: Path, shards: Sequence[Shard], corpus: CorpusInfo | None = None
) -> None:
    """`state.json` must stay out of the top folder, or `load_dataset` refuses it."""
    splits = _by_split(shards)
    about = corpus and {
        "description": corpus.title,
        "citation": corpus.citation,
        "homepage": corpus.homepage,
        "license": corpus.licence,
    }
    for split, held in splits.items():
        state: dict[str, Any] = {
            "_data_files": [{"filename": PurePosixPath(shard.path).name} for shard in held],
            "_fingerprint": content_digest(held),
            "_format_columns": None,
            "_format_kwargs": {},
            "_format_type": None,
            "_output_all_columns": False,
            "_split": split,
        }
        write_text(folder / split / "state.json", json.dumps(state, indent=1))
        write_text(folder / split / "dataset_info.json", json.dumps(about or {}, indent=1))
    write_text(folder / "dataset_dict.json", json.dumps({"splits": list(splits)}))


def card_config(name: str, digest: str, files: Mapping[str, list[str]]) -> dict[str, Any]:
    return {
        "config_name": name,
        # `load_dataset` keys its cache on this header, and would serve stale rows without it.
        "description": f"Content digest {digest}",
        "data_files": [{"split": split, "path": paths} for split, paths in files.items()],
    }


def _config(name: str, shards: Sequence[Shard]) -> dict[str, Any]:
    files = {split: [shard.path for shard in held] for split, held in _by_split(shards).items()}
    return card_config(name, content_digest(shards), files)


def _configs(root: Path, manifest: Manifest) -> list[dict[str, Any]]:
    configs = [_config("default", manifest.shards)]
    for kind in layout.STREAM_KINDS:
        for name in layout.stream_names(root, kind):
            configs.append(_config(name, read_stream_manifest(root, kind, name).shards))
    if (video := read_video_manifest(root)) and video.shards:
        configs.append(_config(layout.VIDEO, video.shards))
    return configs


def card_text(corpus: CorpusInfo, configs: list[dict[str, Any]], body: Iterable[str]) -> str:
    """The paragraphs of `body`, between the header that `datasets` reads and the corpus's terms."""
    import yaml

    title = corpus.title or corpus.name
    header: dict[str, Any] = {"pretty_name": title, "task_categories": ["translation"]}
    if languages := [code for code in (corpus.language, corpus.sign_language) if code]:
        header["language"] = languages
    header["configs"] = configs
    paragraphs = [
        f"---\n{yaml.safe_dump(header, sort_keys=False, allow_unicode=True)}---",
        f"# {title}",
        *body,
        f"## Licence\n\n{corpus.licence or 'Not stated.'}",
    ]
    if corpus.citation:
        paragraphs.append(f"## Citation\n\n```\n{corpus.citation}\n```")
    return "\n\n".join(paragraphs) + "\n"


def write_card(root: Path, manifest: Manifest) -> None:
    corpus, configs = manifest.corpus, _configs(root, manifest)
    counts = [
        f"| {split} | {sum(shard.rows for shard in held):,} |"
        for split, held in _by_split(manifest.shards).items()
    ]
    body = [
        f"Stored by signdata in format {manifest.format_version}. {corpus.homepage}".strip(),
        "\n".join(["| Split | Samples |", "|---|---|", *counts]),
        "Read it with `datasets.load_from_disk(folder)`, which copies nothing, or "
        "`datasets.load_dataset(folder, config)`. "
        f"Configs: {', '.join(config['config_name'] for config in configs)}.",
        "A frame of `keypoints` holds the points of the skeleton in `signdata.json`, flattened. "
        "`keypoint_kind` says what they are: `2d` is pixels and a confidence, `3d` millimetres. "
        "Missing numbers are NaN.",
    ]
    write_text(root / layout.CARD, card_text(corpus, configs, body))
