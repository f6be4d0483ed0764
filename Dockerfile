FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY crds crds
COPY manifests manifests
COPY plugins plugins
COPY scheduler scheduler
RUN python -m venv /opt/muster && /opt/muster/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.11-slim
COPY --from=build /opt/muster /opt/muster
RUN useradd --uid 65532 --no-create-home muster
ENV PATH=/opt/muster/bin:$PATH PYTHONUNBUFFERED=1
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["muster"]
CMD ["run"]
