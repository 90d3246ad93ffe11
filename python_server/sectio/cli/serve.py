"""`sectio serve`."""

import logging
import os
import threading
from pathlib import Path
from typing import Annotated

import typer

from sectio.rpc.transport import Settings, server_token


def serve(
    host: Annotated[
        str, typer.Option(help="The address to listen on. Beyond loopback, TLS is needed.")
    ] = Settings.host,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = Settings.port,
    models: Annotated[Path | None, typer.Option(metavar="DIR", help="Also offer the models in this folder.")] = None,
    tls_cert: Annotated[Path | None, typer.Option(metavar="PEM", help="The server's certificate chain.")] = None,
    tls_key: Annotated[Path | None, typer.Option(metavar="PEM", help="The certificate's private key.")] = None,
    jobs: Annotated[int, typer.Option(min=1, help="How many slides to segment at once.")] = Settings.jobs,
    queue: Annotated[int, typer.Option(min=0, help="How many more may wait.")] = Settings.queue,
    allow_training: Annotated[
        bool, typer.Option("--allow-training", help="Let clients train new models into --models. Loopback only.")
    ] = False,
    exit_with_stdin: Annotated[
        bool, typer.Option("--exit-with-stdin", help="Exit when standard input closes, as when the parent ends.")
    ] = False,
) -> None:
    """Segment slides for QuPath and other clients. They all need the token in SECTIO_TOKEN."""
    settings = Settings(
        token=server_token(),
        host=host.strip().strip("[]"),
        port=port,
        models=models,
        allow_training=allow_training,
        tls_cert=tls_cert,
        tls_key=tls_key,
        jobs=jobs,
        queue=queue,
    )
    if exit_with_stdin:
        _exit_when_stdin_closes()
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("sectio.rpc").setLevel(logging.INFO)

    import asyncio

    from sectio.rpc.server import serve_forever

    asyncio.run(serve_forever(settings))


def _exit_when_stdin_closes() -> None:
    # On Windows, a DLL that loads inspects standard input, and hangs while a thread is reading it.
    # So the pipe moves to a descriptor that nothing else knows.
    pipe = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def watch() -> None:
        try:
            while os.read(pipe, 4096):
                pass
        finally:
            os._exit(0)

    threading.Thread(target=watch, name="sectio-stdin", daemon=True).start()
