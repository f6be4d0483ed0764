FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY crds crds
COPY manifests manifests
COPY plugins plugins
COPY scheduler scheduler
# A cluster needs neither the sandbox, which downloads and runs programs with py-rattler, nor the fault simulator.
RUN rm -r scheduler/muster/sandbox scheduler/muster/sim/faults scheduler/muster/sim/__main__.py
RUN python -m venv /opt/muster \
    && /opt/muster/bin/pip install --no-cache-dir --constraint constraints.txt . \
    && /opt/muster/bin/pip uninstall --yes py-rattler

FROM python:3.11-slim
COPY --from=build /opt/muster /opt/muster
RUN useradd --uid 65532 --no-create-home muster
ENV PATH=/opt/muster/bin:$PATH PYTHONUNBUFFERED=1
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["muster"]
CMD ["run"]
