// xterm.js writes <style> elements and style attributes, and has no option for a content security policy.
// Import this before it, so that the policy need not allow inline styles.

const nonce = document.querySelector<HTMLElement>('meta[name=style-nonce]')?.nonce ?? '';
const createElement = document.createElement.bind(document);

document.createElement = (tag: string, options?: ElementCreationOptions): HTMLElement => {
  const element = createElement(tag, options);
  if (tag === 'style') element.nonce = nonce;
  return element;
};

// The policy forbids the attribute, but not the same through the object model.
HTMLSpanElement.prototype.setAttribute = function (this: HTMLElement, name: string, value: string): void {
  if (name === 'style') this.style.cssText = value;
  else Element.prototype.setAttribute.call(this, name, value);
};
