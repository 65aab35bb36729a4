def model(texts):
    """Returns percentages, and raises on the word "outage" until the file `recovered` exists."""
    from pathlib import Path

    if any("outage" in text for text in texts) and not Path("recovered").exists():
        raise ConnectionError("service unavailable")
    negative = [40 + 30 * ("dull" in text) + 5 * ("broke" in text) for text in texts]
    return [[score, 100 - score] for score in negative]


model.labels = ["negative", "positive"]
