import { Controller } from '@nestjs/common';
import { configMapKind, present, refOf, valueSetView } from '#domain';
import { Handles, type Reply } from '#messaging';
import * as pb from '#protocol';
import { ValueSets } from './value-sets.js';
import { configMapFieldsOf, valuesOfConfigMap } from './values.js';

const { createConfigMap, updateConfigMap, getConfigMap, rollBackConfigMap, deleteConfigMap } =
  pb.ConfigMapService.method;

@Controller()
export class ConfigMapsController {
  constructor(private readonly sets: ValueSets) {}

  @Handles(createConfigMap)
  async create({ configMap, onlyNew }: pb.CreateConfigMapRequest): Promise<Reply<typeof createConfigMap>> {
    const [ref, values] = [refOf(configMap?.metadata), valuesOfConfigMap(present(configMap))];
    const { record, ...outcome } = await this.sets.put(configMapKind, ref, values, { onlyNew });
    return { configMap: valueSetView(record), ...outcome };
  }

  @Handles(updateConfigMap)
  async update({ configMap }: pb.UpdateConfigMapRequest): Promise<Reply<typeof updateConfigMap>> {
    const values = valuesOfConfigMap(present(configMap));
    const { record, changed } = await this.sets.update(configMapKind, present(configMap?.metadata), values);
    return { configMap: valueSetView(record), changed };
  }

  @Handles(getConfigMap)
  async get({ configMap, version }: pb.GetConfigMapRequest): Promise<Reply<typeof getConfigMap>> {
    const { record, stored, values } = await this.sets.read(configMapKind, refOf(configMap), version);
    return { configMap: { ...valueSetView(record, stored), ...configMapFieldsOf(values) } };
  }

  @Handles(rollBackConfigMap)
  async rollBack({
    configMap,
    version,
  }: pb.RollBackConfigMapRequest): Promise<Reply<typeof rollBackConfigMap>> {
    const { record, formerVersion } = await this.sets.rollBack(configMapKind, refOf(configMap), version);
    return { configMap: valueSetView(record), formerVersion };
  }

  @Handles(deleteConfigMap)
  async delete({ configMap, options }: pb.DeleteConfigMapRequest): Promise<Reply<typeof deleteConfigMap>> {
    return { configMap: valueSetView(await this.sets.delete(configMapKind, refOf(configMap), options)) };
  }
}
