FROM python:3.12-slim
# The same range as in pyproject.toml: the review queue's API is experimental.
RUN pip install --no-cache-dir "mlflow[auth]>=3.18,<3.19" "psycopg[binary]>=3.2" \
    && useradd --create-home mlflow \
    && install -d -o mlflow /artifacts
USER mlflow
WORKDIR /home/mlflow
