"""MLflow's own server, with mends to its page. `mlflow server --app-name workbench` finds it by its entry point."""

from typing import Any

from flask import request
from mlflow.server import app
from mlflow.server.fastapi_app import create_fastapi_app

# On a laptop's screen, the Compare page squeezes its list of files to nothing, and the assistant's panel opens by
# itself over the parameters. A link without `workflowType` falls back to the GenAI view, which shows no runs.
# The links back to an experiment's runs drop its view, so they are sent to the view that was open.
# Under a release that names these differently, the mends do nothing.
_MENDS = b"""<style>.css-1ua6b7f > div:first-child { min-width: 13rem; }</style>
<script>
localStorage.setItem("mlflow.assistant.fab.autoOpenedOnFirstLoad_v1", "true");
localStorage["mlflow.workflowType_v1"] ??= '"machine_learning"';
const views = {};
function noteView() {
  const found = location.hash.match(/^(#[/]experiments[/][0-9]+[/]runs)[?].*viewStateShareKey=workbench/);
  if (found) views[found[1]] = location.hash;
}
noteView();
addEventListener("click", event => {
  noteView();
  const view = views[event.target.closest("a")?.getAttribute("href")];
  if (!view || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  location.hash = view;
}, true);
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
