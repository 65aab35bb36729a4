// A reader's marks: kept in localStorage across reloads, and saved as the file that runs/marks.py reads.
class MarkStore {
  #run;
  #marks = new Map();
  // The marks that the run's directory held when the page was written.
  #storedMarks;
  #saveTime = 0;

  constructor(run, storedMarks) {
    this.#run = run;
    this.#storedMarks = storedMarks;
    this.#merge(storedMarks);
    this.#load();
  }

  get fileName() {
    return `synba-marks-${this.#run}.json`;
  }

  getMark(key) {
    return this.#marks.get(key)?.mark ?? "unmarked";
  }

  hasUnsavedMarks() {
    const getSaveTime = (key) => Math.max(this.#saveTime, this.#storedMarks[key]?.time ?? 0);
    return [...this.#marks].some(([key, { time }]) => time > getSaveTime(key));
  }

  // Returns whether the marks will survive a reload.
  setMarks(keys, mark) {
    this.#load(); // Another tab may have changed them.
    for (const key of keys) {
      // A stored mark may come from a computer whose clock is ahead.
      const time = Math.max(Date.now(), (this.#marks.get(key)?.time ?? 0) + 1, this.#saveTime + 1);
      this.#marks.set(key, { mark, time });
    }
    return this.#persist();
  }

  saveFile() {
    this.#load();
    const content = JSON.stringify({ synba_marks_version: 1, run: this.#run, marks: Object.fromEntries(this.#marks) }, null, 1);
    const link = document.createElement("a");
    link.href = URL.createObjectURL(new Blob([content], { type: "application/json" }));
    link.download = this.fileName;
    link.click();
    this.#saveTime = [...this.#marks.values()].reduce((latest, { time }) => Math.max(latest, time), 0);
    this.#persist();
  }

  #merge(marks) {
    for (const [key, entry] of Object.entries(marks)) {
      if (entry.time > (this.#marks.get(key)?.time ?? -1)) this.#marks.set(key, entry);
    }
  }

  #load() {
    try {
      const { marks, saveTime } = JSON.parse(localStorage.getItem(this.fileName));
      this.#merge(marks);
      this.#saveTime = Math.max(this.#saveTime, saveTime);
    } catch {
      // Nothing is stored yet, or the browser blocks storage.
    }
  }

  #persist() {
    try {
      localStorage.setItem(this.fileName, JSON.stringify({ marks: Object.fromEntries(this.#marks), saveTime: this.#saveTime }));
      return true;
    } catch {
      return false;
    }
  }
}
