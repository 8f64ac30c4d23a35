"""The few kinds of panel that the dashboards are made of, on the Grafana Foundation SDK."""

from collections.abc import Mapping, Sequence
from string import ascii_uppercase

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, timeseries
from grafana_foundation_sdk.models import common as options
from grafana_foundation_sdk.models import dashboard as model

_DATA_SOURCE = options.DataSourceRef(type_val="prometheus", uid="${datasource}")
# The scrape configuration gives every series its `topology` label.
_CHOSEN = 'job="headrace", topology=~"$topology"'


def series(metric: str, *matchers: str) -> str:
    return f"{metric}{{{', '.join([_CHOSEN, *matchers])}}}"


def total(metric: str, by: str = "topology") -> str:
    return f"sum by ({by}) ({series(metric)})"


def rate(metric: str, by: str = "topology") -> str:
    return f"sum by ({by}) (rate({series(metric)}[$__rate_interval]))"


def increase(metric: str, by: str = "topology") -> str:
    return f"sum by ({by}) (increase({series(metric)}[$__rate_interval]))"


def quantile(share: float, histogram: str) -> str:
    return f"histogram_quantile({share}, {rate(f'{histogram}_bucket', 'topology, le')})"


def quantiles(histogram: str) -> dict[str, str]:
    return {"{{topology}} median": quantile(0.5, histogram), "{{topology}} p99": quantile(0.99, histogram)}


def board(uid: str, title: str, description: str) -> dashboard.Dashboard:
    topologies = (
        dashboard.QueryVariable("topology")
        .label("Topology")
        .datasource(_DATA_SOURCE)
        .query('label_values(up{job="headrace"}, topology)')
        .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .multi(True)
        .include_all(True)
        .current(model.VariableOption(text="All", value="$__all"))
    )
    siblings = dashboard.DashboardLink("Headrace").type(model.DashboardLinkType.DASHBOARDS).tags(["headrace"])
    return (
        dashboard.Dashboard(title)
        .uid(uid)
        .description(description)
        .tags(["headrace"])
        .time("now-15m", "now")
        .refresh("5s")
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .link(siblings.include_vars(True).keep_time(True))
        .with_variable(dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus"))
        .with_variable(topologies)
    )


def figure(title: str, description: str, query: str, unit: str = "short", alarm: str | None = None) -> stat.Panel:
    """One number. With `alarm`, it is green at zero and takes that colour from one up."""
    steps = [model.Threshold(color="green"), model.Threshold(1, alarm)] if alarm else [model.Threshold(color="text")]
    return (
        stat.Panel()
        .title(title)
        .description(description)
        .datasource(_DATA_SOURCE)
        .with_target(prometheus.Dataquery().ref_id("A").expr(query).instant())
        .unit(unit)
        .decimals(0)
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .graph_mode(options.BigValueGraphMode.NONE)
        .color_mode(options.BigValueColorMode.VALUE)
        .thresholds(dashboard.ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE).steps(steps))
        .span(4)
        .height(4)
    )


def chart(title: str, description: str, unit: str, queries: Mapping[str, str]) -> timeseries.Panel:
    """`queries` maps a legend to its expression."""
    legend = common.VizLegendOptions().show_legend(True).display_mode(options.LegendDisplayMode.LIST)
    tooltip = common.VizTooltipOptions().mode(options.TooltipDisplayMode.MULTI).sort(options.SortOrder.DESCENDING)
    panel = (
        timeseries.Panel()
        .title(title)
        .description(description)
        .datasource(_DATA_SOURCE)
        .unit(unit)
        .axis_soft_min(0)
        .fill_opacity(8)
        .show_points(options.VisibilityMode.NEVER)
        .legend(legend.placement(options.LegendPlacement.BOTTOM))
        .tooltip(tooltip)
        .span(8)
        .height(8)
    )
    for letter, (name, query) in zip(ascii_uppercase, queries.items(), strict=False):
        panel.with_target(prometheus.Dataquery().ref_id(letter).expr(query).legend_format(name).range())
    return panel


def with_rows(
    built: dashboard.Dashboard, rows: Mapping[str, Sequence[stat.Panel | timeseries.Panel]]
) -> model.Dashboard:
    number = 0
    for title, panels in rows.items():
        built.with_row(dashboard.Row(title).id(number := number + 1))
        for panel in panels:
            built.with_panel(panel.id(number := number + 1))
    return built.build()
