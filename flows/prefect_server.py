"""The process that runs a home's own Prefect server. Its first line of output is its port, or why it has none."""

import os
import socket
import sys

from regimes.flows.stopping import stop_with_parent

LOOPBACK = "127.0.0.1"


def main(port: int) -> None:
    stop_with_parent()
    # Listening before the slow import reports a taken port at once, and lets early clients wait in the queue.
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        print(os.strerror(error.errno or 0), flush=True)
        return
    port = listener.getsockname()[1]
    print(port, flush=True)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    # By default Prefect answers any web page that the user's browser has open.
    os.environ.update(PREFECT_SERVER_CORS_ALLOWED_ORIGINS=f"http://{LOOPBACK}:{port}", PREFECT_UI_API_URL="/api")

    import uvicorn
    from prefect.server.api.server import create_app

    config = uvicorn.Config(create_app(final=True), log_level="warning", lifespan="on", timeout_graceful_shutdown=2)
    uvicorn.Server(config).run([listener])


if __name__ == "__main__":
    main(int(sys.argv[1]))
