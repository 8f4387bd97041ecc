import sys
from functools import partial

import pytest

from ..postgres import POSTGRES, postgres
from .engines import in_duckdb, in_jpmml, in_postgres, in_sqlite


@pytest.fixture(scope="package")
def database():
    with postgres() if POSTGRES else pytest.skip("PostgreSQL is not installed") as server:
        yield server.url


@pytest.fixture(scope="package")
def java():
    """The JVM speaks Turkish, in which the lower case of I is not i."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JAVA_TOOL_OPTIONS", "-Duser.language=tr -Duser.country=TR")
        yield
    if (module := sys.modules.get("jpmml_evaluator.py4j")) and module.Py4JBackend.gateway:
        module.Py4JBackend.destroyGateway()


@pytest.fixture
def score_in(request, engine):
    """Scores a table in the test's `engine`. One that is missing skips only its own cases."""
    if engine == "postgres":
        return partial(in_postgres, request.getfixturevalue("database"))
    if engine == "pmml":
        request.getfixturevalue("java")
    return {"sqlite": in_sqlite, "duckdb": in_duckdb, "pmml": in_jpmml}[engine]
