import pytest

from tests.video.numbered import write_video

CONDITIONS = ("prompted-by-image", "prompted-by-text")


@pytest.fixture(scope="session")
def stimuli(tmp_path_factory):
    """A table of four items under two conditions, which the videos' names and titles give away."""
    folder = tmp_path_factory.mktemp("stimuli")

    lines = ["item,condition,video,text"]
    for item in range(4):
        for place, condition in enumerate(CONDITIONS):

            def titled(stream, title=condition):
                stream.container.metadata["title"] = title

            name = f"{condition}-{item}.mp4"
            write_video(folder / name, 5, first=20 * item + 10 * place, prepare=titled)
            lines.append(f"sentence-{item},{condition},{name},</script><b>비 {item}")
    write_video(folder / "long.mp4", 50)
    (folder / "stimuli.csv").write_text("\n".join(lines), encoding="utf-8")
    return folder / "stimuli.csv"
