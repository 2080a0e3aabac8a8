import typer

app = typer.Typer()
keypoints = typer.Typer(help="Give the samples a track of keypoints.", no_args_is_help=True)
app.add_typer(keypoints, name="keypoints")
