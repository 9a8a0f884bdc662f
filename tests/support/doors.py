"""A contract for import-linter: a package is entered only through its `__init__`."""

from importlinter import Contract, ContractCheck, output


class Doors(Contract):
    def check(self, graph, verbose):
        breaches = [
            f"{importer} imports {imported}"
            for importer in sorted(graph.modules)
            for imported in sorted(graph.find_modules_directly_imported_by(importer))
            if not f"{importer}.".startswith(f"{imported.rpartition('.')[0]}.")
            or importer.startswith(f"{imported}.")
        ]
        return ContractCheck(kept=not breaches, metadata={"breaches": breaches})

    def render_broken_contract(self, check):
        for breach in check.metadata["breaches"]:
            output.print_error(breach)
