from synba_index.cli.main import synba

if __name__ == "__main__":
    synba()
