#!/usr/bin/env bash
# How the files in stored/0.2.0/ were written. It needs dosefit 0.2.0 (commit 3c1a085) and that
# commit's examples/ in the working folder. Never write them again with a later version.
set -u
out=stored/0.2.0
mkdir -p $out
head -n 900 examples/type1-pump.csv > three-days.csv
cat > diary.csv <<'END'
Date,Fasting (mg/dL),Bedtime (mg/dL),Levemir,NovoMix 30 breakfast,NovoMix 30 dinner
2025-03-01,160,7.9,20,,
2025-03-02,LO,HI,missed,,
2025-03-03,61 / 140,190,,14,10
2025-03-04,150,170,,14,10
2025-03-05,155,175,,14,10
2025-03-06,158,,,14,10
END
for table in $out/table.csv $out/table.xlsx; do
    dosefit convert diary.csv --out $table
done
dosefit inspect $out/table.csv --json > $out/inspect.json
dosefit dose examples/type2-pen.csv --weight 112 --json > $out/dose.json
dosefit dose examples/type2-pump.csv --weight 88 --json > $out/dose-pump.json
dosefit dose $out/table.csv --json > $out/dose-fallback.json
head -n 60 examples/type2-pump.csv > five-hours.csv
dosefit dose five-hours.csv --json > $out/dose-refused.json
# One network of the four keeps the file small.
python - <<'END'
from dataclasses import replace
from pathlib import Path
import dosefit
whole = dosefit.fit_forecaster(dosefit.read("three-days.csv"))
ensemble = replace(whole.model.ensemble, networks=whole.model.ensemble.networks[:1])
small = replace(whole, model=replace(whole.model, ensemble=ensemble))
small.save("stored/0.2.0/forecaster.npz")
Path("stored/0.2.0/forecast.json").write_text(small.forecast(bolus_u=1).model_dump_json())
END
dosefit replay examples/type1-pump.csv --from 2025-01-18T18:00 --to 2025-01-18T20:00 \
    --until 2025-01-18T21:00 --basal-factor 0.9 --json > $out/replay.json
dosefit settings examples/type1-pump.csv --basal 0.9 --carb-ratio 13 --correction-factor 3 \
    --json > $out/settings.json
dosefit trial examples/weekly-or-bedtime.toml --people 2 --set weeks=2 --json > $out/trial.json
dosefit design meals-72h --set 'design.hours=[24]' --set design.people=8 --set design.rounds=1 \
    --out $out/designed.toml --json > $out/design.json
