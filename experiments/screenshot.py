"""Take docs/mlflow.png from the demo, which the public study has run. It needs the `dev` extra and Chromium."""

from tests.end_to_end.mlflow_ui import laptop_page, printed_address

from .common import ROOT, parser


def main() -> None:
    args = parser(__doc__).parse_args()
    with printed_address(args.work / "public" / "demo") as address, laptop_page() as page:
        page.goto(address)
        page.get_by_text("(winner)").first.wait_for()
        page.wait_for_timeout(2000)  # The table fades in.
        page.screenshot(path=ROOT / "docs" / "mlflow.png")


if __name__ == "__main__":
    main()
