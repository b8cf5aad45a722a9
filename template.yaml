AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: slotkeeper keeps live data sets with every Filecoin storage provider, for one network and one payer.

Parameters:
  Network:
    Type: String
    Default: calibration
    AllowedValues: [calibration, mainnet, devnet]
    Description: The Filecoin network. mainnet spends real money.
  WalletAddress:
    Type: String
    AllowedPattern: 0x[0-9a-fA-F]{40}
    ConstraintDescription: must be 0x and 40 hexadecimal digits
    Description: The 0x address that pays for the data sets.
  KeySecret:
    Type: String
    # The second branch is any name but one that looks like a key, since parameters are not secret.
    AllowedPattern: arn:aws[a-z-]*:secretsmanager:[a-z0-9-]+:\d{12}:secret:[\w/+=.@-]+-\w{6}|(?!(0x)?[0-9a-fA-F]{64}$)[\w/+=.@-]+
    ConstraintDescription: must be the name or full ARN of a secret, and never the key itself
    Description: The name or ARN of an existing Secrets Manager secret that holds a session key, the payer's key, or both.
  RpcUrlSecret:
    Type: String
    Default: ""
    AllowedPattern: arn:aws[a-z-]*:secretsmanager:[a-z0-9-]+:\d{12}:secret:[\w/+=.@-]+-\w{6}|[\w/+=.@-]*
    ConstraintDescription: must be the name or full ARN of a secret, and never the URL itself
    Description: The name or ARN of an existing secret that holds your node's URL. Leave it empty for the public node.
  MinNumDatasetsForChecks:
    Type: Number
    Default: 1
    MinValue: 0
    MaxValue: 100
    Description: How many live data sets to keep with each provider. Each is billed on chain. 0 turns the job off.
  DealbotDatasetVersion:
    Type: String
    Default: ""
    MaxLength: 96
    Description: dealbot's DEALBOT_DATASET_VERSION, to adopt its sets. A new value leaves the old sets running, and billed.
  UseOnlyApprovedProviders:
    Type: String
    Default: "true"
    AllowedValues: ["true", "false"]
    Description: Whether to leave out providers that the storage service has not approved.
  OtherSettings:
    Type: String
    Default: ""
    # A function's whole environment must fit in 4 KB.
    MaxLength: 2500
    Description: Any other setting of docs/configuration.md, as NAME=value pairs with spaces between them.
  AlarmEmail:
    Type: String
    Default: ""
    AllowedPattern: ([^@\s,]+@[^@\s,]+\.[^@\s,]+)?
    ConstraintDescription: must be one e-mail address, or empty
    Description: Where to send alarms. AWS first sends a link to confirm. Leave it empty to subscribe to the topic yourself.
  ExistingTable:
    Type: String
    Default: ""
    AllowedPattern: ([\w.-]{3,255})?
    ConstraintDescription: must be the name of a DynamoDB table, or empty
    Description: Leave it empty, unless you go on with a table that was restored or that a deleted stack left behind.

Rules:
  DevnetHasNoPublicNode:
    RuleCondition: !Equals [!Ref Network, devnet]
    Assertions:
      - Assert: !Not [!Equals [!Ref RpcUrlSecret, ""]]
        AssertDescription: devnet needs RpcUrlSecret.

Conditions:
  HasRpcUrlSecret: !Not [!Equals [!Ref RpcUrlSecret, ""]]
  HasAlarmEmail: !Not [!Equals [!Ref AlarmEmail, ""]]
  OwnsTable: !Equals [!Ref ExistingTable, ""]

Globals:
  Function:
    Runtime: provided.al2023
    Handler: bootstrap
    Architectures: [x86_64]
    MemorySize: 128
    LoggingConfig:
      LogGroup: !Ref Logs
    Environment:
      Variables:
        NETWORK: !Ref Network
        WALLET_ADDRESS: !Ref WalletAddress
        MIN_NUM_DATASETS_FOR_CHECKS: !Ref MinNumDatasetsForChecks
        DEALBOT_DATASET_VERSION: !Ref DealbotDatasetVersion
        USE_ONLY_APPROVED_PROVIDERS: !Ref UseOnlyApprovedProviders
        SLOTKEEPER_SETTINGS: !Ref OtherSettings
        SLOTKEEPER_RPC_SECRET: !Ref RpcUrlSecret
        SLOTKEEPER_TABLE: !If [OwnsTable, !Ref Table, !Ref ExistingTable]
        SLOTKEEPER_QUEUE_URL: !Ref Jobs
        SLOTKEEPER_METRICS: !Sub slotkeeper/${AWS::StackName}

Resources:
  # Functions

  Scheduler:
    Type: AWS::Serverless::Function
    DependsOn: ParameterCheck
    Metadata:
      BuildMethod: rust-cargolambda
      BuildProperties: {Binary: slotkeeper-scheduler}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-scheduler
      Description: Enqueues the runs that are due. Any event makes it tick now.
      CodeUri: functions/scheduler
      Role: !GetAtt SchedulerRole.Arn
      Timeout: 120
      # The next tick does whatever this one left undone, so nothing is retried or kept.
      EventInvokeConfig: {MaximumRetryAttempts: 0, MaximumEventAgeInSeconds: 60}
      Events:
        EachMinute:
          Type: ScheduleV2
          Properties:
            Name: !Sub ${AWS::StackName}-scheduler
            ScheduleExpression: rate(1 minute)
            RetryPolicy: {MaximumRetryAttempts: 0, MaximumEventAgeInSeconds: 60}

  Handler:
    Type: AWS::Serverless::Function
    DependsOn: ParameterCheck
    Metadata:
      BuildMethod: rust-cargolambda
      BuildProperties: {Binary: slotkeeper-handler}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-handler
      Description: Runs one job for one provider. It alone reads the key.
      CodeUri: functions/handler
      Role: !GetAtt HandlerRole.Arn
      MemorySize: 256
      Timeout: 900
      Environment:
        Variables:
          SLOTKEEPER_KEY_SECRET: !Ref KeySecret
      Events:
        Jobs:
          Type: SQS
          Properties:
            Queue: !GetAtt Jobs.Arn
            BatchSize: 1
            FunctionResponseTypes: [ReportBatchItemFailures]
            # A new account may run only 10 invocations at once, and the other three functions need theirs.
            ScalingConfig: {MaximumConcurrency: 7}

  Indexer:
    Type: AWS::Serverless::Function
    DependsOn: ParameterCheck
    Metadata:
      BuildMethod: rust-cargolambda
      BuildProperties: {Binary: slotkeeper-indexer}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-indexer
      Description: Follows the contracts' logs. Any event makes it take one pass.
      CodeUri: functions/indexer
      Role: !GetAtt IndexerRole.Arn
      Timeout: 60
      EventInvokeConfig: {MaximumRetryAttempts: 0, MaximumEventAgeInSeconds: 60}
      Events:
        EachMinute:
          Type: ScheduleV2
          Properties:
            Name: !Sub ${AWS::StackName}-indexer
            ScheduleExpression: rate(1 minute)
            RetryPolicy: {MaximumRetryAttempts: 0, MaximumEventAgeInSeconds: 60}

  Console:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: rust-cargolambda
      BuildProperties: {Binary: slotkeeper-console}
    Properties:
      FunctionName: !Sub ${AWS::StackName}-console
      Description: Serves the operator's commands. Test it with any event for the list.
      CodeUri: functions/console
      Role: !GetAtt ConsoleRole.Arn
      MemorySize: 256
      Timeout: 300
      Environment:
        Variables:
          # By name, since the handler is deployed only after this function has checked the parameters.
          SLOTKEEPER_HANDLER: !Sub ${AWS::StackName}-handler

  # Fails the deploy on a value that the functions would refuse, before any that spends has been given it.
  ParameterCheck:
    Type: Custom::ParameterCheck
    Properties:
      ServiceToken: !GetAtt Console.Arn
      ServiceTimeout: 300
      Variables:
        NETWORK: !Ref Network
        WALLET_ADDRESS: !Ref WalletAddress
        MIN_NUM_DATASETS_FOR_CHECKS: !Ref MinNumDatasetsForChecks
        DEALBOT_DATASET_VERSION: !Ref DealbotDatasetVersion
        USE_ONLY_APPROVED_PROVIDERS: !Ref UseOnlyApprovedProviders
        SLOTKEEPER_SETTINGS: !Ref OtherSettings
        SLOTKEEPER_KEY_SECRET: !Ref KeySecret
        SLOTKEEPER_RPC_SECRET: !Ref RpcUrlSecret
        SLOTKEEPER_TABLE: !If [OwnsTable, !Ref Table, !Ref ExistingTable]

  # State

  Table:
    Type: AWS::DynamoDB::Table
    Condition: OwnsTable
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - {AttributeName: pk, AttributeType: S}
        - {AttributeName: sk, AttributeType: S}
        - {AttributeName: listName, AttributeType: S}
        - {AttributeName: providerListName, AttributeType: S}
        - {AttributeName: listPosition, AttributeType: S}
      KeySchema:
        - {AttributeName: pk, KeyType: HASH}
        - {AttributeName: sk, KeyType: RANGE}
      GlobalSecondaryIndexes:
        - IndexName: byTime
          KeySchema:
            - {AttributeName: listName, KeyType: HASH}
            - {AttributeName: listPosition, KeyType: RANGE}
          Projection: {ProjectionType: ALL}
        - IndexName: byProvider
          KeySchema:
            - {AttributeName: providerListName, KeyType: HASH}
            - {AttributeName: listPosition, KeyType: RANGE}
          Projection: {ProjectionType: ALL}
      TimeToLiveSpecification: {AttributeName: expiresAt, Enabled: true}
      PointInTimeRecoverySpecification: {PointInTimeRecoveryEnabled: true}

  Jobs:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: !Sub ${AWS::StackName}-jobs.fifo
      FifoQueue: true
      # Just over the handler's timeout, since a crashed run holds up its provider for this long.
      VisibilityTimeout: 960
      RedrivePolicy:
        deadLetterTargetArn: !GetAtt DeadLetters.Arn
        maxReceiveCount: 5

  DeadLetters:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: !Sub ${AWS::StackName}-dead-letters.fifo
      FifoQueue: true
      MessageRetentionPeriod: 1209600

  Logs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /slotkeeper/${AWS::StackName}
      RetentionInDays: 90

  # Permissions. The roles are written out because those that SAM makes reach every queue and log group.
  # DynamoDB authorises a transaction by the actions inside it.
  # On AWS, sqs:SendMessage* is that one action. The emulator of infra/deploy-test has a second for batches.
  # The split on ":secret:" takes the last part of a secret's ARN, and turns a name into a pattern for that part.

  CommonPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: What every slotkeeper function may do.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [logs:CreateLogStream, logs:PutLogEvents]
            Resource: !GetAtt Logs.Arn
          - Effect: Allow
            Action: [dynamodb:GetItem, dynamodb:BatchGetItem, dynamodb:Query, dynamodb:PutItem, dynamodb:DeleteItem]
            Resource: !Sub
              - arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${Name}
              - Name: !If [OwnsTable, !Ref Table, !Ref ExistingTable]
          - !If
            - HasRpcUrlSecret
            - Effect: Allow
              Action: secretsmanager:GetSecretValue
              Resource: !Sub
                - arn:${AWS::Partition}:secretsmanager:${AWS::Region}:${AWS::AccountId}:secret:${Name}
                - Name: !Select [1, !Split [":secret:", !Sub "${RpcUrlSecret}:secret:${RpcUrlSecret}-??????"]]
            - !Ref AWS::NoValue

  SchedulerRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns: [!Ref CommonPolicy]
      Policies:
        - PolicyName: scheduler
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: dynamodb:UpdateItem
                Resource: !Sub
                  - arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${Name}
                  - Name: !If [OwnsTable, !Ref Table, !Ref ExistingTable]
              - Effect: Allow
                Action: dynamodb:Query
                Resource: !Sub
                  - arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${Name}/index/byTime
                  - Name: !If [OwnsTable, !Ref Table, !Ref ExistingTable]
              - Effect: Allow
                Action: sqs:SendMessage*
                Resource: !GetAtt Jobs.Arn

  HandlerRole:
    Type: AWS::IAM::Role
    DependsOn: ParameterCheck
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns: [!Ref CommonPolicy]
      Policies:
        - PolicyName: handler
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [dynamodb:UpdateItem, dynamodb:ConditionCheckItem]
                Resource: !Sub
                  - arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${Name}
                  - Name: !If [OwnsTable, !Ref Table, !Ref ExistingTable]
              - Effect: Allow
                Action: dynamodb:Query
                Resource: !Sub
                  - arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${Name}/index/byProvider
                  - Name: !If [OwnsTable, !Ref Table, !Ref ExistingTable]
              - Effect: Allow
                Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:GetQueueAttributes, sqs:ChangeMessageVisibility]
                Resource: !GetAtt Jobs.Arn
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: !Sub
                  - arn:${AWS::Partition}:secretsmanager:${AWS::Region}:${AWS::AccountId}:secret:${Name}
                  - Name: !Select [1, !Split [":secret:", !Sub "${KeySecret}:secret:${KeySecret}-??????"]]

  IndexerRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns: [!Ref CommonPolicy]

  ConsoleRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns: [!Ref CommonPolicy]
      Policies:
        - PolicyName: console
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [dynamodb:UpdateItem, dynamodb:ConditionCheckItem]
                Resource: !Sub
                  - arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${Name}
                  - Name: !If [OwnsTable, !Ref Table, !Ref ExistingTable]
              - Effect: Allow
                Action: dynamodb:Query
                Resource: !Sub
                  - arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${Name}/index/*
                  - Name: !If [OwnsTable, !Ref Table, !Ref ExistingTable]
              - Effect: Allow
                Action: sqs:SendMessage*
                Resource: !GetAtt Jobs.Arn
              - Effect: Allow
                Action: lambda:InvokeFunction
                Resource: !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}-handler
              # Shows that the secret exists, and not what it holds.
              - Effect: Allow
                Action: secretsmanager:DescribeSecret
                Resource: !Sub
                  - arn:${AWS::Partition}:secretsmanager:${AWS::Region}:${AWS::AccountId}:secret:${Name}
                  - Name: !Select [1, !Split [":secret:", !Sub "${KeySecret}:secret:${KeySecret}-??????"]]

  # Alarms. docs/runbook.md has an entry for each. Most gauges are sent only while they are not zero.

  Alarms:
    Type: AWS::SNS::Topic

  AlarmSubscription:
    Type: AWS::SNS::Subscription
    Condition: HasAlarmEmail
    Properties: {TopicArn: !Ref Alarms, Protocol: email, Endpoint: !Ref AlarmEmail}

  SchedulerSilent:
    Type: AWS::CloudWatch::Alarm
    DependsOn: Scheduler
    Properties:
      AlarmName: !Sub ${AWS::StackName}-scheduler-silent
      AlarmDescription: >-
        No tick has finished for 15 minutes, so nothing is scheduled and the other gauges are blind. First, test the
        scheduler function with any event and read its error.
      Namespace: !Sub slotkeeper/${AWS::StackName}
      MetricName: slots_overdue
      Dimensions: [{Name: network, Value: !Ref Network}]
      Statistic: SampleCount
      Period: 300
      EvaluationPeriods: 3
      ComparisonOperator: LessThanThreshold
      Threshold: 1
      TreatMissingData: breaching
      AlarmActions: [!Ref Alarms]

  QueueStalled:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-queue-stalled
      AlarmDescription: >-
        A job has waited for over an hour. First, check that the handler's SQS trigger is enabled, then send the
        console function {"command":"history"}.
      Namespace: AWS/SQS
      MetricName: ApproximateAgeOfOldestMessage
      Dimensions: [{Name: QueueName, Value: !GetAtt Jobs.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 2
      ComparisonOperator: GreaterThanThreshold
      Threshold: 3600
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  DeadLettersWaiting:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-dead-letters
      AlarmDescription: >-
        A message was no job, or its run could not be recorded five times. First, poll the dead-letter queue in the
        SQS console and read the message.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{Name: QueueName, Value: !GetAtt DeadLetters.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: ignore
      AlarmActions: [!Ref Alarms]

  IndexerFailing:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-indexer-failing
      AlarmDescription: >-
        Every pass of the indexer has failed for an hour. Slots are still kept, but events and proving figures fall
        behind. First, send the console function {"command":"index"} and read its error.
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{Name: FunctionName, Value: !Ref Indexer}]
      Statistic: Minimum
      Period: 900
      EvaluationPeriods: 4
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  IndexBehind:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-index-behind
      AlarmDescription: >-
        The index has been over 30 minutes behind the chain for half an hour. Blocks that the node drops meanwhile are
        lost to it. First, send the console function {"command":"index"} and read how the pass ends.
      Namespace: !Sub slotkeeper/${AWS::StackName}
      MetricName: index_lag_seconds
      Dimensions: [{Name: network, Value: !Ref Network}]
      Statistic: Minimum
      Period: 900
      EvaluationPeriods: 2
      ComparisonOperator: GreaterThanThreshold
      Threshold: 1800
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  SlotsOverdue:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-slots-overdue
      AlarmDescription: >-
        A slot has failed three times in a row, or has not been live or checked for longer than the schedule explains.
        First, read its remark on the dashboard.
      Namespace: !Sub slotkeeper/${AWS::StackName}
      MetricName: slots_overdue
      Dimensions: [{Name: network, Value: !Ref Network}]
      Statistic: Minimum
      Period: 900
      EvaluationPeriods: 2
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  RunwayLow:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-runway-low
      AlarmDescription: >-
        The deposit pays for less than 14 days. First, send the console function {"command":"doctor"}, which gives the
        amount to deposit and the calls.
      Namespace: !Sub slotkeeper/${AWS::StackName}
      MetricName: runway_days
      Dimensions: [{Name: network, Value: !Ref Network}]
      Statistic: Minimum
      Period: 900
      EvaluationPeriods: 1
      ComparisonOperator: LessThanThreshold
      Threshold: 14
      TreatMissingData: ignore
      AlarmActions: [!Ref Alarms]

  KeyExpiring:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-key-expiring
      AlarmDescription: >-
        The session key loses a permission within 14 days. First, send the console function {"command":"doctor"},
        which gives the call that renews it.
      Namespace: !Sub slotkeeper/${AWS::StackName}
      MetricName: session_key_days
      Dimensions: [{Name: network, Value: !Ref Network}]
      Statistic: Minimum
      Period: 900
      EvaluationPeriods: 1
      ComparisonOperator: LessThanThreshold
      Threshold: 14
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  CapReached:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-cap-reached
      AlarmDescription: >-
        A daily cap has held back a creation or a termination. First, send the console function {"command":"history"}
        and find out why there were so many, before you raise the cap.
      Namespace: !Sub slotkeeper/${AWS::StackName}
      MetricName: providers_capped
      Dimensions: [{Name: network, Value: !Ref Network}]
      Statistic: Maximum
      Period: 900
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  ProviderLosingSets:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-provider-losing-sets
      AlarmDescription: >-
        A provider keeps losing sets, so creation there is backing off. First, send the console function
        {"command":"retired"}, which shows where and how they ended.
      Namespace: !Sub slotkeeper/${AWS::StackName}
      MetricName: providers_losing_sets
      Dimensions: [{Name: network, Value: !Ref Network}]
      Statistic: Maximum
      Period: 900
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  SurplusSets:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub ${AWS::StackName}-surplus-sets
      AlarmDescription: >-
        The payer has been billed for an hour for sets that fill no slot. First, read why each is surplus on the
        dashboard.
      Namespace: !Sub slotkeeper/${AWS::StackName}
      MetricName: surplus_sets
      Dimensions: [{Name: network, Value: !Ref Network}]
      Statistic: Minimum
      Period: 900
      EvaluationPeriods: 4
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  Dashboard:
    Type: AWS::CloudWatch::Dashboard
    Properties:
      # Dashboards are global, and stacks in two regions may share a name.
      DashboardName: !Sub ${AWS::StackName}-${AWS::Region}
      DashboardBody: !Sub |
        {"start": "-P1D", "widgets": [
          {"type": "custom", "x": 0, "y": 0, "width": 24, "height": 18, "properties": {
            "title": "Slots", "endpoint": "${Console.Arn}", "params": {"command": "status", "widget": true},
            "updateOn": {"refresh": true, "resize": false, "timeRange": false}}},
          {"type": "metric", "x": 0, "y": 18, "width": 6, "height": 6, "properties": {
            "title": "Runs", "region": "${AWS::Region}", "view": "timeSeries", "stacked": true, "period": 3600,
            "metrics": [[{"id": "runs", "expression":
              "SEARCH('{\"slotkeeper/${AWS::StackName}\",network,job_type,handler_result} MetricName=\"jobs_completed_total\"', 'Sum', 3600)"}]]}},
          {"type": "metric", "x": 6, "y": 18, "width": 6, "height": 6, "properties": {
            "title": "Failures by fault", "region": "${AWS::Region}", "view": "timeSeries", "stacked": true, "period": 3600,
            "metrics": [[{"id": "failures", "expression":
              "SEARCH('{\"slotkeeper/${AWS::StackName}\",network,fault} MetricName=\"jobs_failed_total\"', 'Sum', 3600)"}]]}},
          {"type": "metric", "x": 12, "y": 18, "width": 6, "height": 6, "properties": {
            "title": "Longest run, in seconds", "region": "${AWS::Region}", "view": "timeSeries", "period": 3600,
            "metrics": [[{"id": "duration", "expression":
              "SEARCH('{\"slotkeeper/${AWS::StackName}\",network,job_type} MetricName=\"job_duration_seconds\"', 'Maximum', 3600)"}]]}},
          {"type": "metric", "x": 18, "y": 18, "width": 6, "height": 6, "properties": {
            "title": "Runway, in days", "region": "${AWS::Region}", "view": "timeSeries", "period": 3600, "stat": "Minimum",
            "metrics": [["slotkeeper/${AWS::StackName}", "runway_days", "network", "${Network}"]],
            "yAxis": {"left": {"min": 0}}, "annotations": {"horizontal": [{"label": "alarm", "value": 14}]}}},
          {"type": "alarm", "x": 0, "y": 24, "width": 24, "height": 3, "properties": {"title": "Alarms", "alarms": [
            "${SchedulerSilent.Arn}", "${QueueStalled.Arn}", "${DeadLettersWaiting.Arn}", "${IndexerFailing.Arn}",
            "${IndexBehind.Arn}", "${SlotsOverdue.Arn}", "${RunwayLow.Arn}", "${KeyExpiring.Arn}",
            "${CapReached.Arn}", "${ProviderLosingSets.Arn}", "${SurplusSets.Arn}"]}}
        ]}

Outputs:
  Dashboard:
    Description: The slots, the runs and the alarms.
    Value: !Sub https://${AWS::Region}.console.aws.amazon.com/cloudwatch/home?region=${AWS::Region}#dashboards:name=${Dashboard}
  Console:
    Description: The function that takes the events of infra/events/console.
    Value: !Ref Console
  AlarmTopic:
    Description: The SNS topic that alarms go to.
    Value: !Ref Alarms
  Table:
    Description: The table, which outlives the stack.
    Value: !If [OwnsTable, !Ref Table, !Ref ExistingTable]
