# Build from the top of the repository: docker build -f workers/Dockerfile -t headrace .
FROM python:3.11.16-slim-trixie AS build
WORKDIR /src
COPY pyproject.toml constraints.txt README.md ./
COPY workers/headrace workers/headrace
RUN python -m venv /opt/headrace
RUN /opt/headrace/bin/pip install --no-cache-dir --constraint constraints.txt ".[postgres]"

FROM python:3.11.16-slim-trixie
COPY --from=build /opt/headrace /opt/headrace
COPY topologies /opt/headrace/topologies
COPY stack/generator.py /opt/headrace/stack/generator.py
ENV PATH=/opt/headrace/bin:$PATH
# Prometheus and the probes call from outside the container. The console then asks for HEADRACE_HTTP_TOKEN.
ENV HEADRACE_HTTP_HOST=0.0.0.0 HEADRACE_HTTP_PORT=8080
WORKDIR /opt/headrace
# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
EXPOSE 8080
ENTRYPOINT ["headrace"]
CMD ["--help"]
