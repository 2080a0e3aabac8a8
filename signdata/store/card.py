"""The files by which plain `datasets` reads the folder: the card, and `load_from_disk`'s JSON."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

from signdata.atomic import replacing, write_text
from signdata.errors import SigndataError
from signdata.schema import SPLITS, CorpusInfo, Manifest, Shard
from signdata.store import layout
from signdata.store.files import digest_of
from signdata.store.manifests import read_manifest, read_stream_manifest, read_video_manifest

_DIGEST = "Content digest "
_HEADER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_CONFIGS = re.compile(r"^configs:.*\n(?:[- #].*\n|\n)*", re.MULTILINE)
# What a card says of the data. All else in it may be its owner's.
_FACTS = (
    re.compile(r"^Stored by signdata in format \d+\.", re.MULTILINE),
    re.compile(
        rf"^\| Split \| Samples \|\n\|---\|---\|(\n\| ({'|'.join(SPLITS)}) \| [\d,]+ \|$)*",
        re.MULTILINE,
    ),
    re.compile(r"(?<=config\)`\. )Configs: default(, [^\s,]+)*\."),
)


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
        "description": _DIGEST + digest,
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


def _yaml(fields: Mapping[str, object]) -> str:
    import yaml

    return yaml.safe_dump(fields, sort_keys=False, allow_unicode=True)


def _about(corpus: CorpusInfo) -> dict[str, str]:
    """The parts of a card that tell of the corpus, each of whole lines."""
    title = corpus.title or corpus.name
    languages = [code for code in (corpus.language, corpus.sign_language) if code]
    kind = {"task_categories": ["translation"]} | ({"language": languages} if languages else {})
    citation = f"\n## Citation\n\n```\n{corpus.citation}\n```\n" if corpus.citation else ""
    return {
        "name": _yaml({"pretty_name": title}),
        "kind": _yaml(kind),
        "title": f"# {title}\n",
        "terms": f"## Licence\n\n{corpus.licence or 'Not stated.'}\n{citation}",
    }


def card_text(corpus: CorpusInfo, configs: list[dict[str, Any]], body: Iterable[str]) -> str:
    """The paragraphs of `body`, between the header that `datasets` reads and the corpus's terms."""
    name, kind, title, terms = _about(corpus).values()
    header = f"---\n{name}{kind}{_yaml({'configs': configs})}---\n"
    return "\n".join([header, title, *(f"{paragraph}\n" for paragraph in body), terms])


def write_card(root: Path, manifest: Manifest) -> None:
    """Write the card, or update its configs and counts and keep what was typed into it."""
    path, configs = root / layout.CARD, _configs(root, manifest)
    text = card_text(manifest.corpus, configs, _body(manifest, configs))
    if path.is_file() and (old := path.read_text("utf-8-sig", "surrogateescape")).strip():
        for fact in _FACTS:
            if (stated := fact.search(old)) and (true := fact.search(text)):
                old = old.replace(stated[0], true[0], 1)
        text = _with_configs(old, configs)
        with suppress(SigndataError):  # The manifest on disk is still the earlier one, if any.
            before, now = _about(read_manifest(root, settled=False).corpus), _about(manifest.corpus)
            for part in before:
                # A header's list may have grown, and then it is no longer ours.
                untouched = re.search(f"^{re.escape(before[part])}(?![- ] )", text, re.MULTILINE)
                if untouched and before[part] != now[part]:
                    text = text[: untouched.start()] + now[part] + text[untouched.end() :]
    with replacing(path) as temporary:
        temporary.write_text(text, "utf-8", "surrogateescape", newline="\n")


def _with_configs(card: str, configs: list[dict[str, Any]]) -> str:
    """Edited as text, since reading and writing the header as YAML would lose its comments."""
    import yaml

    if not (header := _HEADER.match(card)):
        return f"---\n{_yaml({'configs': configs})}---\n\n{card}"
    start, end = header.span(1)
    if not (block := _CONFIGS.search(card, start, end)):
        return card[:end] + _yaml({"configs": configs}) + card[end:]
    remarks = re.findall(r"(?:^| )(#.*)", block[0], re.MULTILINE)
    try:
        typed = {config["config_name"]: config for config in yaml.safe_load(block[0])["configs"]}
        configs = [typed.pop(config["config_name"], {}) | config for config in configs]
        configs += [c for c in typed.values() if _DIGEST not in str(c.get("description"))]
    except (yaml.YAMLError, TypeError, KeyError):
        remarks = [f"# {line}" for line in block[0].splitlines()]
    lines = _yaml({"configs": configs}) + "".join(f"{remark}\n" for remark in remarks)
    return card[: block.start()] + lines + card[block.end() :]


def _body(manifest: Manifest, configs: list[dict[str, Any]]) -> list[str]:
    homepage = manifest.corpus.homepage
    counts = [
        f"| {split} | {sum(shard.rows for shard in held):,} |"
        for split, held in _by_split(manifest.shards).items()
    ]
    return [
        f"Stored by signdata in format {manifest.format_version}. {homepage}".strip(),
        "\n".join(["| Split | Samples |", "|---|---|", *counts]),
        "Read it with `datasets.load_from_disk(folder)`, which copies nothing, or "
        "`datasets.load_dataset(folder, config)`. "
        f"Configs: {', '.join(config['config_name'] for config in configs)}.",
        "A frame of `keypoints` holds the points of the skeleton in `signdata.json`, flattened. "
        "`keypoint_kind` says what they are: `2d` is pixels and a confidence, `3d` millimetres. "
        "Missing numbers are NaN.",
    ]
