# From the repository's root: docker build -f deploy/docker/Dockerfile -t agentcol .
FROM python:3.13-slim AS build
# For a cluster: --build-arg 'EXTRAS=[kafka]'
ARG EXTRAS=
COPY pyproject.toml README.md /src/
COPY collector /src/collector
COPY processors /src/processors
COPY exporters /src/exporters
COPY config /src/config
RUN python -m venv /opt/agentcol && /opt/agentcol/bin/pip install --no-cache-dir "/src$EXTRAS"

FROM python:3.13-slim
COPY --from=build /opt/agentcol /opt/agentcol
COPY deploy/docker/agentcol.yaml /etc/agentcol/agentcol.yaml
RUN useradd --uid 10001 --no-create-home agentcol && install -d -o agentcol -m 700 /var/lib/agentcol
ENV PATH=/opt/agentcol/bin:$PATH AGENTCOL_DATA_DIR=/var/lib/agentcol
USER 10001
VOLUME /var/lib/agentcol
EXPOSE 4317 4318 4319
HEALTHCHECK CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:13133', timeout=3)"]
ENTRYPOINT ["agentcol"]
CMD ["run", "--config", "/etc/agentcol/agentcol.yaml"]
