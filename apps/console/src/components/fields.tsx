import { Search } from 'lucide-react';
import { type ComponentProps, type ReactNode, useId } from 'react';
import { useAtespaceNames } from '../api/catalog.js';

const verbatim = { autoComplete: 'off', autoCapitalize: 'off', spellCheck: false } as const;

type FieldProps = ComponentProps<'input'> & { label: string; hint?: string; suggestions?: string[] };

export function Field({ label, hint, suggestions, ...input }: FieldProps): ReactNode {
  const id = useId();
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      <input
        id={id}
        aria-describedby={hint && `${id}-hint`}
        list={suggestions && `${id}-list`}
        {...verbatim}
        {...input}
      />
      {hint && <small id={`${id}-hint`}>{hint}</small>}
      {suggestions && (
        <datalist id={`${id}-list`}>
          {suggestions.map((value) => (
            <option key={value} value={value} />
          ))}
        </datalist>
      )}
    </div>
  );
}

type FilterProps = { label: string; value: string; onChange(value: string): void };

/** The key "/" goes to a page's first one. */
export function SearchBox({ label, value, onChange }: FilterProps): ReactNode {
  return (
    <span className="search-box">
      <Search size={15} aria-hidden />
      <input
        type="search"
        aria-label={label}
        placeholder={label}
        value={value}
        onChange={({ target }) => onChange(target.value)}
        {...verbatim}
      />
    </span>
  );
}

type SelectProps = FilterProps & {
  /** The text of the empty choice. */
  all: string;
  options: string[];
  textOf?(option: string): string;
};

export function FilterSelect({ label, all, options, textOf, value, onChange }: SelectProps): ReactNode {
  // The address may name one that is gone, or that the user cannot list.
  const choices = value && !options.includes(value) ? [value, ...options] : options;
  return (
    <select aria-label={label} value={value} onChange={({ target }) => onChange(target.value)}>
      <option value="">{all}</option>
      {choices.map((option) => (
        <option key={option} value={option}>
          {textOf?.(option) ?? option}
        </option>
      ))}
    </select>
  );
}

export function AtespaceSelect(props: Omit<FilterProps, 'label'>): ReactNode {
  const options = useAtespaceNames().data ?? [];
  return <FilterSelect label="Atespace" all="All atespaces" options={options} {...props} />;
}
