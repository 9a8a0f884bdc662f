"""A contract for import-linter: a package is entered only through its `__init__`.

`OPEN` are the layers that are only a shelf of modules, one per command.
"""

from importlinter import Contract, ContractCheck, output

OPEN = ("fabcore.analysis", "fabcore.api", "fabcore.report")


class Doors(Contract):
    def check(self, graph, verbose):
        breaches = [
            f"{importer} imports {imported}"
            for importer in sorted(graph.modules)
            for imported in sorted(graph.find_modules_directly_imported_by(importer))
            if (
                (package := imported.rpartition(".")[0]) not in OPEN
                and not f"{importer}.".startswith(f"{package}.")
            )
            or importer.startswith(f"{imported}.")
        ]
        return ContractCheck(kept=not breaches, metadata={"breaches": breaches})

    def render_broken_contract(self, check):
        for breach in check.metadata["breaches"]:
            output.print_error(breach)
