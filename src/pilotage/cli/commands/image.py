"""`pilotage image`: the image of the operator and the pilot."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(help="Build the image of the operator and the pilot.", no_args_is_help=True)


@app.command()
def build(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The archive to write.")],
) -> None:
    """Write the image as an archive for `ctr images import` or `docker load`, with no Docker."""
    from pilotage.install import image, oci

    built = image.write(output)
    typer.echo(f"Wrote {built.name} to {output}")
    typer.echo(f"Its digest is {oci.digest(built)}")
