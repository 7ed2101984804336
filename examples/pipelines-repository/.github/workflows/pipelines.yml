name: Pipelines

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  # Needs no secret and no server, so a fork's pull request may run it.
  validate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: python -m pip install -r requirements.txt
      - run: flinkcdc validate pipelines

  plan:
    if: github.event_name == 'pull_request' && github.event.pull_request.head.repo.full_name == github.repository
    needs: validate
    # A runner that reaches Flink and the databases.
    runs-on: self-hosted
    environment: plan
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: python -m pip install -r requirements.txt
      # No pipe, so a refused plan fails the job.
      - run: flinkcdc plan pipelines --markdown >> "$GITHUB_STEP_SUMMARY"
        env:
          AIRFLOW_CONN_FLINKCDC_LEDGER: ${{ secrets.FLINKCDC_LEDGER }}
          AIRFLOW_CONN_FLINK_REALTIME: ${{ secrets.FLINK_REALTIME }}
          AIRFLOW_CONN_MYSQL_SHOP: ${{ secrets.MYSQL_SHOP }}
          AIRFLOW_CONN_MYSQL_WAREHOUSE: ${{ secrets.MYSQL_WAREHOUSE }}

  deploy:
    if: github.event_name == 'push'
    needs: validate
    runs-on: self-hosted
    environment: production
    concurrency:
      group: deploy
      cancel-in-progress: false
    steps:
      - uses: actions/checkout@v6
        with:
          # The branch's tip, so that a late or repeated run cannot bring older declarations back.
          ref: main
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: python -m pip install -r requirements.txt
      - run: flinkcdc deploy pipelines
        env:
          AIRFLOW_CONN_FLINKCDC_LEDGER: ${{ secrets.FLINKCDC_LEDGER }}
          AIRFLOW_CONN_FLINK_REALTIME: ${{ secrets.FLINK_REALTIME }}
          AIRFLOW_CONN_MYSQL_SHOP: ${{ secrets.MYSQL_SHOP }}
          AIRFLOW_CONN_MYSQL_WAREHOUSE: ${{ secrets.MYSQL_WAREHOUSE }}
