#!/usr/bin/env bash
# How the files in stored/ were written. It needs dosefit 0.1.0 (commit 120b8cc) and that commit's
# examples/ in the working folder. Never write them again with a later version.
set -u
head -n 900 examples/type1-pump.csv > three-days.csv
head -n 60 examples/type2-pump.csv > five-hours.csv
cat > diary.csv <<'END'
time,glucose_mg_dl,meter_mg_dl,basal_u_per_h,bolus_u,bolus_minutes,long_acting_u,carbs_g,meal
2024-10-26T22:00,120,,0.8,,,14,,
2024-10-26T22:05,Low,61,,,,,15,
2024-10-27T08:00,High,,unknown,4,90,,,1
2024-10-27T08:05,250,,1.1,unknown,,,,
END
mkdir -p stored
for table in stored/table.csv stored/table.xlsx; do
    dosefit convert diary.csv --timezone Europe/Berlin --long-acting degludec --out $table
done
dosefit inspect stored/table.csv --json > stored/inspect.json
dosefit inspect absent.csv --json > stored/refusal.json
dosefit dose examples/type2-pump.csv --weight 88 --json > stored/dose.json
dosefit dose five-hours.csv --json > stored/dose-refused.json
head -n 100 examples/type2-pump.csv > eight-hours.csv
dosefit dose eight-hours.csv --json > stored/dose-fallback.json
dosefit trial paper-48h --people 1 --records . > /dev/null
head -n 500 arm-1-*.csv > fast.csv
dosefit dose fast.csv --method paper --json > stored/dose-paper.json
dosefit response examples/type1-pump.csv --json > stored/response.json
dosefit response examples/type1-pump.csv --method thesis --kernels 8 --json > stored/thesis.json
dosefit forecast three-days.csv --bolus 1 --json > stored/forecast.json
python -c 'import dosefit
record = dosefit.read("three-days.csv")
dosefit.fit_forecaster(record).save("stored/forecaster.npz")'
dosefit backtest three-days.csv --json > stored/backtest.json
dosefit trial paper-24h --people 2 --set days_after_pump=2 --set 'sweep.pump.gain=[1e-6, 3e-6]' \
    --json > stored/trial.json
dosefit design meals-72h --set 'design.hours=[24]' --set design.people=8 --set design.rounds=1 \
    --out stored/designed.toml --json > stored/design.json
