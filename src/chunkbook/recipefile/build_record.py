"""What a recipe records of its making: the report, the options and the edits."""

from collections.abc import Mapping
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import asdict

from chunkbook.model.dataset import Join, Report
from chunkbook.model.options import Edit, Options
from chunkbook.recipefile import file_names
from chunkbook.recipefile.edit_arguments import check_arguments
from chunkbook.recipefile.schema import EditSpec, JoinSpec, OptionsSpec, ReportSpec

S = TypeVar("S", bound=Struct)


def report_to_spec(report: Report, recipe: str) -> ReportSpec:
    """Return a report as the recipe at the location `recipe` stores it."""
    fields = report._asdict()
    fields["joins"] = tuple(JoinSpec(**join._asdict()) for join in report.joins)
    fields["skipped"] = dict(zip(file_names.to_stored(recipe, report.skipped), report.skipped.values(), strict=True))
    return _filled_spec(ReportSpec, fields)


def report_from_spec(spec: ReportSpec | None, recipe: str) -> Report:
    """The inverse of `report_to_spec`. A recipe from another program may have no report."""
    if spec is None:
        return Report()
    fields = _present_fields(spec)
    if spec.joins:
        fields["joins"] = tuple(Join(**asdict(join)) for join in spec.joins)
    if spec.skipped:
        fields["skipped"] = {file_names.from_stored(recipe, stored): cause for stored, cause in spec.skipped.items()}
    return Report(**fields)


def options_to_spec(options: Options) -> OptionsSpec:
    """Return the options of a build as a recipe stores them."""
    fields = options._asdict()
    fields["exclude"] = tuple(map(file_names.to_unicode, options.exclude))
    return _filled_spec(OptionsSpec, fields)


def options_from_spec(spec: OptionsSpec) -> Options:
    """The inverse of `options_to_spec`. An option that is not stored has its default."""
    options = Options(**_present_fields(spec))
    return options._replace(exclude=tuple(map(file_names.to_locale, options.exclude)))


def edit_to_spec(edit: Edit) -> EditSpec:
    """Return an edit as a recipe stores it. Its arguments are JSON values already."""
    return EditSpec(method=edit.method, arguments=edit.arguments)


def edit_from_spec(spec: EditSpec) -> Edit:
    """The inverse of `edit_to_spec`. Raises FormatError if an update could not repeat the edit."""
    check_arguments(spec.method, spec.arguments)
    return Edit(method=spec.method, arguments=spec.arguments)


def _filled_spec(spec_type: type[S], fields: Mapping[str, Any]) -> S:
    """Return a struct with these values. It fails for a field that the struct lacks, so that none is lost unseen."""
    defaults = spec_type()
    # msgspec omits a value that is the default object itself, but not one that only equals it.
    return spec_type(**{name: value for name, value in fields.items() if value != getattr(defaults, name)})


def _present_fields(spec: Struct) -> dict[str, Any]:
    return {name: value for name, value in asdict(spec).items() if value is not None}
