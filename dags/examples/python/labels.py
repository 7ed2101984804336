from pyflink.table.udf import udf


@udf(result_type="STRING")
def shout(name: str) -> str:
    return f"{name.upper()}!"
