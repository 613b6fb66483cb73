// Saves as the learner types, and keeps tabs that show the same file in step. They share one storage.

const SAVE_AFTER_MS = 1000;
let asked;

// What a learner typed, in pieces: a notebook's cells, or the whole of a text.
const pieces = (content) => content.cells?.map((cell) => `${cell.cell_type}\n${[cell.source].flat().join("")}`) ?? [content];

// The stretch of `old`, from `start` to `end`, that `now` has replaced with `count` pieces. Null if none.
function change(old, now) {
  const shorter = Math.min(old.length, now.length);
  let [start, after] = [0, 0];
  while (start < shorter && old[start] === now[start]) start++;
  while (start + after < shorter && old.at(-1 - after) === now.at(-1 - after)) after++;
  const [end, count] = [old.length - after, now.length - after - start];
  return end > start || count ? { start, end, count } : null;
}

// One open file. `warn` is given a sentence when a copy of it goes to backups/.
export class Saver {
  constructor(context, work, warn) {
    Object.assign(this, { context, work, warn, model: context.model, isNotebook: "cells" in context.model });
    this.agreed = this.typed(); // what the storage held when we last looked
    this.stamp = context.contentsModel.last_modified;
    // Every way to save comes here, in place of JupyterLab's question, where each answer loses a copy.
    this.write = context.save.bind(context);
    context.save = () => work.alone(() => this.save());
    context.lastModifiedCheckMargin = Infinity;
    this.saveOnChange();
  }

  typed() {
    return pieces(this.isNotebook ? { cells: this.cells("cell_type", "source") } : this.model.toString());
  }

  cells(...keys) {
    return this.model.sharedModel.cells.map((cell) => Object.fromEntries(keys.map((key) => [key, cell[key]])));
  }

  // A lesson that was only read is not saved, so that it follows new versions of the site.
  saveOnChange() {
    const state = () => this.isNotebook && JSON.stringify(this.cells("cell_type", "source", "execution_count"));
    const opened = state();
    let [timer, isTouched] = [null, !this.isNotebook];
    this.model.contentChanged.connect(() => {
      if (!(isTouched ||= state() !== opened)) return void (this.model.dirty = false);
      if (change(this.agreed, this.typed())) this.model.dirty = true; // JupyterLab misses some edits of a text
      timer ??= setTimeout(() => {
        timer = null;
        if (this.model.dirty) this.context.save().catch(console.warn); // JupyterLab has shown why
      }, SAVE_AFTER_MS);
    });
  }

  async save() {
    await this.catchUp(true);
    if (this.context.isDisposed) return;
    const typed = this.typed();
    await this.write();
    [this.agreed, this.stamp] = [typed, this.context.contentsModel.last_modified];
    this.work.announce();
    asked ??= navigator.storage?.persist?.(); // or a browser that is short of room may delete the work
  }

  // Takes in what was stored from elsewhere. If it clashes with what is here, it goes to backups/ before a save.
  async catchUp(isSaving = false) {
    const file = await this.work.newerThan(this.context.path, this.stamp);
    if (!file || this.context.isDisposed) return;
    const content = this.isNotebook ? file.json : new TextDecoder().decode(file.bytes).replace(/\r\n?/g, "\n");
    if (content === null || !this.join(content)) {
      if (!isSaving) return void (this.model.dirty = true);
      const kept = await this.work.keep(this.context.path, file.bytes);
      this.warn(`Two tabs changed ${this.context.path} at once. The other copy is ${kept}`);
    }
    [this.agreed, this.stamp] = [pieces(content ?? ""), file.stamp];
  }

  // Makes their change here too. Returns false if ours touches the same cells.
  join(content) {
    const [here, there, wasDirty] = [this.typed(), pieces(content), this.model.dirty];
    const [ours, theirs] = [change(this.agreed, here), change(this.agreed, there)];
    if (!theirs || !change(here, there)) return true;
    if (ours && ours.start < theirs.end && theirs.start < ours.end) return false;
    const { start, end, count } = theirs;
    const at = start + (ours && ours.end <= start ? here.length - this.agreed.length : 0);
    if (this.isNotebook) {
      this.model.sharedModel.transact(() => {
        this.model.sharedModel.deleteCellRange(at, at + end - start);
        this.model.sharedModel.insertCells(at, content.cells.slice(start, start + count));
      }, false);
    } else this.model.fromString(content);
    this.model.dirty = wasDirty;
    return true;
  }
}
