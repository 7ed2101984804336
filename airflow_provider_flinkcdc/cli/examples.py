"""What `--help` shows after each verb."""

OF_VERB = {
    "init": ("shop.yaml --source mysql_shop --target mysql_warehouse --flink flink_realtime",),
    "schema": ("> flinkcdc.schema.json",),
    "validate": ("shop.yaml", "pipelines/"),
    "jars": ("pipelines/", "shop.yaml --fetch lib/", "shop.yaml --fetch lib/ --repository https://example.com/maven"),
    "plan": ("shop.yaml", "pipelines/ --markdown > plan.md"),
    "status": ("pipelines/", "shop.yaml --json"),
    "history": ("shop.yaml",),
    "deploy": ("shop.yaml", "shop.yaml --expect 3f9a1c07be42", "pipelines/"),
    "adopt": ("shop.yaml", "shop.yaml --job-id a455cced9b5818ed30ba3137e4a2cee2"),
    "wait": ("shop.yaml", "shop.yaml --table orders --timeout 600"),
    "stop": ("shop.yaml",),
    "savepoint": ("shop.yaml",),
    "rollback": ("shop.yaml", "shop.yaml --to 3"),
    "resync": ("shop.yaml",),
    "reconcile": ("pipelines/",),
    "backfill": ("shop.yaml --table orders --where 'id < 5000'", "shop.yaml --max-pause 60 --replica mysql_replica"),
    "retire": ("shop.yaml",),
    "check": ("shop.yaml", "shop.yaml --tolerance 0.01% --report reports/", "shop.yaml --table orders --full --repair"),
}
FIRST_STEPS = ("init", "jars", "plan", "deploy", "wait", "check", "status")


def examples(verb: str | None) -> str:
    """For no verb, the way from nothing to a checked mirror."""
    if verb:
        commands = [f"{verb} {rest}" for rest in OF_VERB[verb]]
    else:
        commands = [f"{step} {OF_VERB[step][0]}".replace("pipelines/", "shop.yaml") for step in FIRST_STEPS]
    return "examples:\n" + "".join(f"  flinkcdc {command}\n" for command in commands)
