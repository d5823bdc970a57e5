FROM python:3.13-slim AS build
RUN pip install --no-cache-dir uv
ENV UV_PROJECT_ENVIRONMENT=/opt/dispatcher UV_COMPILE_BYTECODE=1 UV_PYTHON_DOWNLOADS=never
WORKDIR /src
COPY pyproject.toml uv.lock ./
RUN uv sync --frozen --no-dev --no-install-project
COPY . .
RUN uv sync --frozen --no-dev --no-editable

FROM python:3.13-slim
RUN useradd --uid 1000 --create-home dispatcher \
    && install --directory --owner dispatcher --mode 700 /data
COPY --from=build /opt/dispatcher /opt/dispatcher
ENV PATH=/opt/dispatcher/bin:$PATH DISPATCHER_DATA_DIR=/data PYTHONUNBUFFERED=1
USER dispatcher
WORKDIR /home/dispatcher
VOLUME /data
EXPOSE 8000
CMD ["dispatcher", "serve", "--host", "0.0.0.0"]
