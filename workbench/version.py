from importlib import import_module, metadata

__version__ = "0.4.0"


def installed_version(package: str) -> str:
    """A package's version, without importing it if that can be helped."""
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:  # Installed under another name, as xgboost-cpu is.
        return str(import_module(package).__version__)
