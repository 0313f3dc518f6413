/** The process that a span or a measurement comes from. */
export type Origin = { name: string; instance: string };

export const attributesOf = ({ name, instance }: Origin): Record<string, string> => ({
  'service.name': name,
  'service.instance.id': instance,
});
