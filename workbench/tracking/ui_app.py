"""MLflow's own server, with mends to its page. `mlflow server --app-name workbench` finds it by its entry point."""

from typing import Any

from flask import request
from mlflow.server import app
from mlflow.server.fastapi_app import create_fastapi_app

# On a laptop's screen, the Compare page squeezes its list of files to nothing, and the assistant's panel opens by
# itself over the parameters. A link without `workflowType` falls back to the GenAI view, which shows no runs.
# Under a release that names these differently, the mends do nothing.
_MENDS = b"""<style>.css-1ua6b7f > div:first-child { min-width: 13rem; }</style>
<script>
localStorage.setItem("mlflow.assistant.fab.autoOpenedOnFirstLoad_v1", "true");
localStorage["mlflow.workflowType_v1"] ??= '"machine_learning"';
</script></head>"""


def create_app() -> Any:
    """The application, for uvicorn."""

    def mend(response: Any) -> Any:
        if request.path == "/":
            response.direct_passthrough = False
            response.set_data(response.get_data().replace(b"</head>", _MENDS, 1))
        return response

    app.after_request(mend)
    return create_fastapi_app(app)
