"""Puts the top-level indexes/ directory inside the package. All else is in pyproject.toml."""

from setuptools import find_packages, setup

setup(
    packages=[*find_packages(include=["synba_index*"]), "synba_index.indexes"],
    package_dir={"synba_index.indexes": "indexes"},
    package_data={
        "": [
            "*.h5",
            "*.safetensors",
            "templates/*",
            "*.json",
            "*.jsonl",
            "*.md",
            "*.pyi",
            "py.typed",
        ]
    },
    # build/ holds source code, so setuptools must work elsewhere.
    options={"build": {"build_base": ".build"}},
)
