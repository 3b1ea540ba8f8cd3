# From the repository's root: docker build -f deploy/Dockerfile -t panewise .
FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml README.md ./
COPY panewise ./panewise
RUN python -m venv /opt/panewise && /opt/panewise/bin/pip install --no-cache-dir .

FROM python:3.11-slim
COPY --from=build /opt/panewise /opt/panewise
# The only folder that is ever written: compiled kernels. If it is read-only, they compile at every start.
RUN install -d -o 10001 -g 10001 /var/cache/panewise
ENV PATH=/opt/panewise/bin:$PATH NUMBA_CACHE_DIR=/var/cache/panewise PYTHONDONTWRITEBYTECODE=1
USER 10001:10001
EXPOSE 9464
ENTRYPOINT ["panewise"]
CMD ["worker"]
