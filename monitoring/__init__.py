"""Sources of the Grafana dashboards and the metrics page. `make generate` writes them out."""
