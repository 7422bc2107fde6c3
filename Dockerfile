FROM python:3.13-slim
COPY pyproject.toml README.md manifest.yml /src/
COPY bot /src/bot
COPY tools /src/tools
COPY storage /src/storage
RUN pip install --no-cache-dir "/src[postgres,mysql]" && useradd errand && install -d -o errand /data
USER errand
WORKDIR /data
CMD ["errand", "run"]
