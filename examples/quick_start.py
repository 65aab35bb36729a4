"""Attack a Hugging Face classifier from Python."""

from synba_index import attack

results = attack(
    "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
    [
        "The story is predictable, the jokes are typical fare, and the romance is puzzling.",
        "Laggard drama wending its way to an uninspired philosophical epiphany.",
    ],
    ["negative", "negative"],
)
for finding in results.findings:
    print(finding.original, "->", finding.adversarial)
results.to_html("report.html")
